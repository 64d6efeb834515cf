-- name: children
INSERT OR IGNORE INTO children (call, child) VALUES (?, ?);

-- name: choose_children
UPDATE results
SET child = (SELECT child FROM children WHERE call = results.id ORDER BY child IN (SELECT id FROM sessions) DESC, child)
WHERE id IN (SELECT call FROM children GROUP BY call HAVING count(*) > 1);
