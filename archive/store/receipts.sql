-- name: file
SELECT v.id, f.host, f.path, f.member FROM versions AS v JOIN files AS f ON f.id = v.file WHERE v.id = :version;

-- name: pieces
SELECT r.version, r.offset, p.hash, r.original FROM ranges AS r JOIN pieces AS p ON p.id = r.piece
WHERE r.version = :version AND r.offset >= :start AND r.offset < :end;

-- name: add_file
INSERT OR IGNORE INTO receipt_files VALUES (?, ?, ?, ?);

-- name: drop_pieces
DELETE FROM receipt_pieces WHERE version = :version AND offset >= :start;

-- name: add_piece
INSERT INTO receipt_pieces VALUES (?, ?, ?, ?);

-- name: note_change
INSERT OR REPLACE INTO meta VALUES ('source_change', :change);

-- name: files
SELECT version, host, path, member FROM receipt_files ORDER BY version;

-- name: parsed_pieces
SELECT hash, original FROM receipt_pieces WHERE version = :version ORDER BY offset;
