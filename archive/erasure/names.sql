-- name: text_columns
SELECT t.name, c.name FROM sqlite_schema AS t JOIN pragma_table_info(t.name) AS c
WHERE t.type = 'table' AND c.name IN ('name', 'parameters', 'message', 'data', 'description', 'error', 'resource', 'related', 'payload');

-- name: replace
UPDATE OR IGNORE "{table}" SET "{column}" = replace("{column}", :name, '/(forgotten)') WHERE instr("{column}", :name);

-- name: folders_in_use
SELECT DISTINCT cwd FROM sessions WHERE cwd NOTNULL;

-- name: drop_unkept_files
-- Such a row only saves a second look at its file, which gives it a row with no name.
DELETE FROM files WHERE path NOT GLOB '#*' AND id NOT IN (SELECT file FROM versions);

-- name: drop_places
DELETE FROM places WHERE cwd NOT IN (SELECT value FROM json_each(:folders));

-- name: drop_session_places
DELETE FROM session_places WHERE session = :session;
