-- name: entries
SELECT id, parent, previous, position, at, glued, depth FROM entries WHERE session = :session ORDER BY position, id;

-- name: shape
-- `is_one_log`: the positions run from 0 with no repeat, and the session did not come as a tree.
-- `may_branch`: positions repeat, a link leads elsewhere than to the line before, or the leaf is not last.
SELECT count(*),
       count(*) = max(position) + 1 AND 2 * sum(position) = count(*) * max(position) AND max(depth) = 0 AS is_one_log,
       count(*) != max(position) + 1
           OR max(position > 0 AND parent IS NOT previous AND parent IS NOT NULL)
           OR max(iif(id = :leaf, position, NULL)) < max(position) AS may_branch,
       max(iif(glued, NULL, position)) AS last_step
FROM entries WHERE session = :session;

-- name: jumps
-- The two ends of each link that does not lead to the line before. A parent of 0 starts afresh.
SELECT min(e.position, coalesce(p.position, 0)), max(e.position, coalesce(p.position, 0))
FROM entries AS e LEFT JOIN entries AS p ON p.session = e.session AND p.id = e.parent
WHERE e.session = :session AND e.parent NOTNULL AND e.parent IS NOT e.previous AND (e.parent = 0 OR p.id NOTNULL);

-- name: entries_at
SELECT id, parent, previous, position, at, glued, depth FROM entries
WHERE session = :session AND position IN (SELECT value FROM json_each(:positions)) ORDER BY position;
