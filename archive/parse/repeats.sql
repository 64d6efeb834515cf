-- name: known_pieces
SELECT r.offset, r.offset + p.size FROM ranges AS r JOIN pieces AS p ON p.id = r.piece
WHERE r.version = :version AND EXISTS (
    SELECT 1 FROM ranges AS earlier JOIN versions AS v ON v.id = earlier.version JOIN files AS f ON f.id = v.file
    WHERE earlier.piece = r.piece AND earlier.version < :version AND f.path || f.member GLOB '*conversations*.json'
      AND earlier.version NOT IN (SELECT value FROM json_each(:damaged))
)
ORDER BY r.offset;

-- name: newest_export
SELECT max(id) FROM file_versions WHERE instr(path, 'conversations');
