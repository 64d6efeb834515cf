-- name: candidates
SELECT id, native_id = :name OR (id = :low AND id = :high) AS exact, origin, substr(title, 1, 60)
FROM sessions
WHERE id BETWEEN :low AND :high OR (native_id >= :name AND native_id < :name || char(1114111))
ORDER BY exact DESC, id LIMIT 6;

-- name: former_sessions
SELECT DISTINCT id FROM former_ids JOIN sessions USING (id) WHERE former BETWEEN :low AND :high LIMIT 2;

-- name: session_of_message
-- A short prefix would match some message by chance.
SELECT session FROM copies WHERE id BETWEEN :low AND :high AND current AND author NOTNULL AND :high - :low < 1 << 36
LIMIT 1;

-- name: messages
WITH RECURSIVE line (id) AS (
    SELECT :session UNION SELECT s.parent FROM sessions AS s JOIN line USING (id) WHERE s.base NOTNULL
)
SELECT c.id FROM copies AS c
WHERE (c.id BETWEEN :low AND :high OR c.id IN (SELECT id FROM former_ids WHERE former BETWEEN :low AND :high))
  AND c.current AND c.author NOTNULL
  AND (:session ISNULL OR EXISTS (SELECT 1 FROM entries WHERE session IN line AND id = c.id))
LIMIT 2;

-- name: file
SELECT file FROM pragma_database_list WHERE name = 'main';
