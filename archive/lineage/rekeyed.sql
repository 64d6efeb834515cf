-- name: has_early_answer
-- It goes by role, as an answer that was set aside has another author.
SELECT EXISTS (SELECT 1 FROM copies WHERE session = :session AND at <= :until AND role = 'assistant')
    OR EXISTS (SELECT 1 FROM usage WHERE session = :session AND at <= :until AND anchor != 0);

-- name: ancestors
WITH RECURSIVE ancestors (id) AS (
    SELECT :session
    UNION SELECT CAST(value AS INTEGER) FROM attributes JOIN ancestors ON session = ancestors.id WHERE name = 'parent'
)
SELECT id FROM ancestors WHERE id != :session

-- name: set_aside
UPDATE copies SET author = 'injected', model = NULL
WHERE session = :session AND at <= :until AND author IN ('human', 'assistant')
  AND iif(
      at >= :since,
      hash IN (SELECT hash FROM copies WHERE session IN ({ancestors})),
      (hash, at) IN (SELECT hash, at FROM copies WHERE session IN ({ancestors}))
  );
DELETE FROM usage
WHERE session = :session AND at <= :until AND anchor != 0
  AND (input, cache_read, cache_write, output, iif(at >= :since, 0, at)) IN (
      SELECT input, cache_read, cache_write, output, at FROM usage WHERE session IN ({ancestors})
      UNION SELECT input, cache_read, cache_write, output, 0 FROM usage WHERE session IN ({ancestors})
  );

-- name: reopen_forks
UPDATE sessions SET changes = changes + 1
WHERE claimed_parent = :session AND relation = 'fork'
  AND (SELECT CAST(value AS INTEGER) FROM attributes WHERE session = sessions.id AND name = 'started_at') >= :known_until
RETURNING id;
