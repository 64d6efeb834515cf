-- name: any
SELECT 1 FROM former_ids LIMIT 1;

-- name: present
SELECT id FROM former_ids
WHERE former = :former AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = :former)
  AND NOT EXISTS (SELECT 1 FROM copies WHERE id = :former);

-- name: id_columns
SELECT t.name, c.name FROM sqlite_schema AS t JOIN pragma_table_info(t.name) AS c
WHERE t.type = 'table' AND t.name != 'forgotten' AND c.name IN ('session', 'message', 'evidence');

-- name: used
SELECT DISTINCT {column} FROM {table} WHERE {column} NOTNULL;

-- name: move
UPDATE OR IGNORE {table} SET {column} = :present WHERE {column} = :former;

-- name: on_messages
SELECT DISTINCT session, message FROM {table} WHERE message NOTNULL AND session NOT IN (SELECT session FROM forgotten);

-- name: new_owner
SELECT session FROM copies
WHERE id = :message AND current AND EXISTS (SELECT 1 FROM former_ids WHERE former = :session)
  AND NOT EXISTS (
      SELECT 1 FROM entries
      WHERE id = :message AND session IN (SELECT :session UNION SELECT id FROM former_ids WHERE former = :session)
  );

-- name: move_to_owner
UPDATE {table} SET session = :owner WHERE session = :session AND message = :message;
