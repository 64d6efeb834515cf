-- name: exists
SELECT 1 FROM versions WHERE id = ?;

-- name: siblings
SELECT id FROM versions WHERE file = (SELECT file FROM versions WHERE id = ?);

-- name: names
SELECT session, name FROM forgotten_names;

-- name: swap_piece
UPDATE ranges SET piece = (SELECT id FROM pieces WHERE hash = :blanked), original = coalesce(original, :hash)
WHERE version = :version AND offset = :offset;

-- name: flag
UPDATE versions SET holds_forgotten = ? WHERE id = ?;

-- name: drop_ranges
DELETE FROM ranges WHERE version = ?;

-- name: drop_version
DELETE FROM versions WHERE id = ? RETURNING file;

-- name: drop_member
-- A file on disk keeps its row, or every pass would copy it again. A member's ZIP has a row of its own.
DELETE FROM files WHERE id = ?1 AND member != '' AND NOT EXISTS (SELECT 1 FROM versions WHERE file = ?1);
