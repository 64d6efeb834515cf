-- name: folders
SELECT folder FROM backups GROUP BY folder ORDER BY max(began_at) DESC;
