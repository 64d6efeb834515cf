-- name: drop_version
DELETE FROM versions WHERE id = :version;

-- name: strip_source
-- What is left changes only when a published file does.
DELETE FROM ranges WHERE version NOT IN (SELECT id FROM versions);
DELETE FROM files WHERE id NOT IN (SELECT file FROM versions);
UPDATE files SET signature = NULL, ignored_by = NULL, error = NULL;
DELETE FROM pieces WHERE id NOT IN (SELECT piece FROM ranges);
DELETE FROM blobs WHERE id NOT IN (SELECT blob FROM pieces);
DELETE FROM database_checks;
DELETE FROM database_sessions;
DELETE FROM discarded_blobs;
DELETE FROM backups;
DELETE FROM changes;
DELETE FROM meta;
DELETE FROM sqlite_sequence;

-- name: strip_user
DELETE FROM backups;
