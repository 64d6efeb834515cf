-- name: paths
SELECT id, path FROM file_versions WHERE instr(path, :part);

-- name: has_blanked_piece
SELECT 1 FROM ranges WHERE version = :version AND original NOTNULL LIMIT 1;

-- name: has_forgotten
SELECT 1 FROM forgotten_sessions LIMIT 1;
