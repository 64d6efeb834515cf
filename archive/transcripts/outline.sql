-- name: continuation
SELECT leaf, parent, base, started_at FROM sessions WHERE id = :session;

-- name: not_messages
SELECT j.value FROM json_each(:entries) AS j WHERE NOT EXISTS (SELECT 1 FROM copies WHERE id = j.value);

-- name: side_entries
SELECT id FROM side_entries WHERE session = :session;

-- name: around_side_entries
-- All of a log that tells where its side branches fork: their entries and parents, each with the lines before it, as
-- far back as a message of the main path.
WITH RECURSIVE side AS (SELECT id FROM side_entries WHERE session = :session),
wanted (id) AS (
    SELECT id FROM side
    UNION SELECT e.parent FROM side CROSS JOIN entries AS e ON e.session = :session AND e.id = side.id
    UNION SELECT e.previous FROM wanted CROSS JOIN entries AS e ON e.session = :session AND e.id = wanted.id
    WHERE e.id IN side OR NOT EXISTS (SELECT 1 FROM copies WHERE id = e.id)
)
SELECT e.id, e.parent, e.previous, e.position, e.at, e.glued, e.depth
FROM wanted CROSS JOIN entries AS e ON e.session = :session AND e.id = wanted.id ORDER BY e.position;
