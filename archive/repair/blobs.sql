-- name: uses
SELECT v.path, r.offset FROM pieces AS p JOIN ranges AS r ON r.piece = p.id JOIN file_versions AS v ON v.id = r.version
WHERE p.hash = :hash;

-- name: files
SELECT path, path || iif(member = '', '', '/' || member) FROM files WHERE id IN (SELECT file FROM versions);

-- name: stand_in
-- `original` stays unset, so that a file which turns up with the lost bytes becomes a new version.
UPDATE ranges SET piece = (SELECT id FROM pieces WHERE hash = :blank) WHERE piece = (SELECT id FROM pieces WHERE hash = :lost);

-- name: maybe_given_up
-- Blank lines compress to next to nothing.
SELECT r.version, r.offset, p.size, p.hash FROM pieces AS p JOIN ranges AS r ON r.piece = p.id
WHERE p.stored_size < 40 + p.size / 5000;

-- name: piece_at
SELECT r.offset, p.size, p.hash, b.hash, p.stored_offset, p.stored_size
FROM ranges AS r JOIN pieces AS p ON p.id = r.piece JOIN blobs AS b ON b.id = p.blob
WHERE r.version = :version AND r.offset = :offset AND p.size = :size;

-- name: put_back
UPDATE ranges SET piece = (SELECT id FROM pieces WHERE hash = :hash) WHERE version = :version AND offset = :offset;
