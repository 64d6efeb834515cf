-- name: forgotten
SELECT session FROM forgotten;

-- name: drop_backup
DELETE FROM backups WHERE folder = :folder;
