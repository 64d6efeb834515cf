-- name: has_piece
SELECT 1 FROM pieces WHERE hash = ?;

-- name: add_blob
INSERT INTO blobs (hash, stored_size) VALUES (?, ?)
ON CONFLICT (hash) DO UPDATE SET stored_size = excluded.stored_size RETURNING id;

-- name: add_piece
INSERT INTO pieces (hash, size, stored_offset, stored_size, blob) VALUES (?, ?, ?, ?, ?)
ON CONFLICT (hash) DO UPDATE
SET blob = excluded.blob, stored_offset = excluded.stored_offset, stored_size = excluded.stored_size;

-- name: first_range
SELECT offset FROM ranges WHERE version = :version AND offset <= :start ORDER BY offset DESC LIMIT 1;

-- name: ranges
SELECT r.offset, p.size, p.hash, b.hash, p.stored_offset, p.stored_size
FROM ranges AS r JOIN pieces AS p ON p.id = r.piece JOIN blobs AS b ON b.id = p.blob
WHERE r.version = :version AND r.offset >= :start
ORDER BY r.offset LIMIT 256;
