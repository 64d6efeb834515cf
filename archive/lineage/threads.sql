-- name: entries
SELECT id, parent, previous, position, at, glued, depth FROM entries WHERE session = ? ORDER BY position, id;

-- name: shape
SELECT count(*),
       count(*) = max(position) + 1 AND 2 * sum(position) = count(*) * max(position) AND max(depth) = 0,
       count(*) != max(position) + 1
           OR max(position > 0 AND parent IS NOT previous AND parent IS NOT NULL)
           OR max(iif(id = ?2, position, NULL)) < max(position),
       max(iif(glued, NULL, position))
FROM entries WHERE session = ?1;

-- name: jumps
-- The two ends of each link that does not lead to the line before. A parent of 0 starts afresh.
SELECT min(e.position, coalesce(p.position, 0)), max(e.position, coalesce(p.position, 0))
FROM entries AS e LEFT JOIN entries AS p ON p.session = e.session AND p.id = e.parent
WHERE e.session = ? AND e.parent NOTNULL AND e.parent IS NOT e.previous AND (e.parent = 0 OR p.id NOTNULL);

-- name: entries_at
SELECT id, parent, previous, position, at, glued, depth FROM entries
WHERE session = ? AND position IN (SELECT value FROM json_each(?)) ORDER BY position;
