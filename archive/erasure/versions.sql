-- name: exists
SELECT 1 FROM versions WHERE id = :version;

-- name: siblings
SELECT id FROM versions WHERE file = (SELECT file FROM versions WHERE id = :version);

-- name: swap_piece
UPDATE ranges SET piece = (SELECT id FROM pieces WHERE hash = :blanked), original = :original
WHERE version = :version AND offset = :offset;

-- name: flag
UPDATE versions SET holds_forgotten = :holds_forgotten WHERE id = :version;

-- name: drop_ranges
DELETE FROM ranges WHERE version = :version;

-- name: drop_version
DELETE FROM versions WHERE id = :version RETURNING file;

-- name: drop_file
DELETE FROM files WHERE id = :file AND NOT EXISTS (SELECT 1 FROM versions WHERE file = :file)
RETURNING host, path, member, signature, error;
