-- name: broken_versions
-- A version's pieces follow one another from its first byte to its last.
SELECT v.path FROM file_versions AS v
WHERE v.size != (SELECT total(p.size) FROM ranges AS r JOIN pieces AS p ON p.id = r.piece WHERE r.version = v.id)
   OR EXISTS (
       SELECT 1 FROM ranges AS r JOIN pieces AS p ON p.id = r.piece
       WHERE r.version = v.id AND r.offset + p.size != v.size
         AND NOT EXISTS (SELECT 1 FROM ranges WHERE version = v.id AND offset = r.offset + p.size)
   );
