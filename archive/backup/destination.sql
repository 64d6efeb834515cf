-- name: has_backup
SELECT 1 FROM backups WHERE snapshot = :snapshot;

-- name: user_tables
SELECT name FROM sqlite_schema WHERE type = 'table'
AND name NOT IN ('backups', 'bequests', '_sqlite_migrations') AND name NOT GLOB 'forgotten*' AND name NOT GLOB 'sqlite_*';
