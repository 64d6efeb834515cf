-- name: choose
UPDATE results
SET child = (SELECT child FROM children WHERE call = results.id ORDER BY child IN (SELECT id FROM sessions) DESC, child)
WHERE id IN (SELECT call FROM children GROUP BY call HAVING count(*) > 1);
