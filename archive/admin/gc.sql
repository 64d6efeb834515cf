-- name: failed_paths
SELECT DISTINCT path FROM files WHERE error NOTNULL AND ignored_by ISNULL;

-- name: drop_failures
DELETE FROM files
WHERE path = :path AND error NOTNULL AND ignored_by ISNULL AND id NOT IN (SELECT file FROM versions);
