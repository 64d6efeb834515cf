-- name: has_backup
SELECT 1 FROM backups WHERE snapshot = :snapshot;

-- name: user_tables
SELECT name FROM sqlite_schema WHERE type = 'table'
AND name NOT IN ('backups', 'bequests', 'edits', 'replaced_texts', '_sqlite_migrations')
AND name NOT GLOB 'forgotten*' AND name NOT GLOB 'sqlite_*';

-- name: columns
SELECT name FROM pragma_table_info(:table);
