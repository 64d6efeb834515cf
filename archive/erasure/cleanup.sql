-- name: named
SELECT v.id FROM file_versions AS v JOIN forgotten_names AS n ON instr(v.path, n.name)
WHERE v.id > :after AND n.session IN (SELECT value FROM json_each(:sessions));

-- name: assets
SELECT id FROM forgotten_parts WHERE session IN (SELECT value FROM json_each(:sessions));

-- name: suspects
SELECT version FROM session_files WHERE session IN (SELECT value FROM json_each(:sessions))
UNION SELECT version FROM assets WHERE id IN (SELECT value FROM json_each(:assets))
-- Bytes that gave no record may be any session's, and an export's list of files names the attached ones.
UNION SELECT version FROM problems WHERE :everywhere
UNION SELECT version FROM receipts
WHERE :everywhere AND ((offset > 0 AND offset + 2 < seen) OR source = 'chatgpt-manifest' OR source GLOB '*-unknown-*');

-- name: indexed
SELECT 1 FROM sessions WHERE id IN (SELECT value FROM json_each(:sessions));

-- name: unlist
DELETE FROM session_files WHERE session IN (SELECT value FROM json_each(:sessions));
DELETE FROM receipts WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM receipt_files WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM receipt_pieces WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM assets WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM problems WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM record_counts WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM mentions WHERE version NOT IN (SELECT value FROM json_each(:kept));
DELETE FROM session_files WHERE (session, version) NOT IN (SELECT id, version FROM mentions);
-- A title goes with the last file that gave it.
DELETE FROM leaf_titles WHERE message NOT IN (SELECT id FROM mentions);

-- name: unmention
DELETE FROM mentions WHERE id = :id AND version = :version;

-- name: newest
SELECT coalesce(max(id), 0) FROM versions;

-- name: flagged
SELECT id FROM versions WHERE holds_forgotten;

-- name: unflag
UPDATE versions SET holds_forgotten = 0 WHERE id = :version;
