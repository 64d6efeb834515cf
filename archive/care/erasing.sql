-- name: named
SELECT v.id FROM file_versions AS v JOIN forgotten_names AS n ON instr(v.path, n.name)
WHERE v.id > ? AND n.session IN (SELECT value FROM json_each(?));

-- name: holding
SELECT version FROM session_files WHERE session IN (SELECT value FROM json_each(?));

-- name: indexed
SELECT 1 FROM sessions WHERE id IN (SELECT value FROM json_each(?));

-- name: unlist
PRAGMA secure_delete = ON;
DELETE FROM session_files WHERE session IN (SELECT value FROM json_each(:sessions));
DELETE FROM receipts WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM problems WHERE version NOT IN (SELECT value FROM json_each(:kept));

-- name: newest
SELECT coalesce(max(id), 0) FROM versions;
