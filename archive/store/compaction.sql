-- name: small
SELECT hash FROM blobs WHERE stored_size < :size ORDER BY id;

-- name: wasteful
SELECT hash FROM blobs AS b
WHERE stored_size > (
    SELECT total(stored_size) FROM pieces AS p WHERE blob = b.id AND EXISTS (SELECT 1 FROM ranges WHERE piece = p.id)
) ORDER BY id;

-- name: drop_dead_pieces
DELETE FROM pieces
WHERE blob = (SELECT id FROM blobs WHERE hash = :blob) AND NOT EXISTS (SELECT 1 FROM ranges WHERE piece = pieces.id);

-- name: drop_if_empty
DELETE FROM blobs WHERE hash = :blob AND NOT EXISTS (SELECT 1 FROM pieces WHERE blob = blobs.id);

-- name: discard
INSERT OR IGNORE INTO discarded_blobs VALUES (:blob);

-- name: discarded
SELECT hash FROM discarded_blobs;

-- name: removed
DELETE FROM discarded_blobs WHERE hash = :blob;
