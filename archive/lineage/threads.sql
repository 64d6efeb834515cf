-- name: entries
SELECT id, parent, previous, position, at, glued, depth FROM entries WHERE session = ? ORDER BY position, id;

-- name: may_branch
SELECT count(*) != max(position) + 1
    OR max(position > 0 AND parent IS NOT previous AND parent IS NOT NULL)
    OR max(iif(id = ?2, position, NULL)) < max(position)
FROM entries WHERE session = ?1;
