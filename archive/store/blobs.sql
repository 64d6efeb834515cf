-- name: piece
SELECT 0, p.size, p.hash, b.hash, p.stored_offset, p.stored_size
FROM pieces AS p JOIN blobs AS b ON b.id = p.blob WHERE p.hash = :hash;

-- name: add_blob
INSERT INTO blobs (hash, stored_size) VALUES (:hash, :stored_size)
ON CONFLICT (hash) DO UPDATE SET stored_size = excluded.stored_size RETURNING id;

-- name: add_piece
INSERT INTO pieces (hash, size, stored_offset, stored_size, checksum, blob)
VALUES (:hash, :size, :stored_offset, :stored_size, :checksum, :blob)
ON CONFLICT (hash) DO UPDATE
SET blob = excluded.blob, stored_offset = excluded.stored_offset, stored_size = excluded.stored_size,
    checksum = excluded.checksum;

-- name: keep_blob
DELETE FROM discarded_blobs WHERE hash = :hash;

-- name: ranges
SELECT r.offset, p.size, p.hash, b.hash, p.stored_offset, p.stored_size, r.original, p.checksum
FROM ranges AS r JOIN pieces AS p ON p.id = r.piece JOIN blobs AS b ON b.id = p.blob
WHERE r.version = :version AND r.offset + p.size > :start
  AND r.offset >= coalesce((SELECT max(offset) FROM ranges WHERE version = :version AND offset <= :start), 0)
ORDER BY r.offset LIMIT 256;

-- name: live_pieces
SELECT 0, p.size, p.hash, b.hash, p.stored_offset, p.stored_size
FROM blobs AS b JOIN pieces AS p ON p.blob = b.id
WHERE b.hash = :blob AND EXISTS (SELECT 1 FROM ranges WHERE piece = p.id) ORDER BY p.stored_offset;

-- name: blobs
SELECT hash FROM blobs ORDER BY id;
