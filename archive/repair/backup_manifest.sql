-- name: folders
SELECT folder FROM backups GROUP BY folder ORDER BY max(began_at) DESC;

-- name: finished
SELECT folder FROM backups WHERE finished GROUP BY folder ORDER BY max(began_at) DESC;
