-- name: create_list
CREATE TEMP TABLE to_purge (session INTEGER PRIMARY KEY);

-- name: add_to_list
INSERT OR IGNORE INTO to_purge VALUES (:session);

-- name: delete
DELETE FROM tags WHERE session IN to_purge;
DELETE FROM stars WHERE session IN to_purge;
DELETE FROM titles WHERE session IN to_purge;
DELETE FROM summaries WHERE session IN to_purge;
DELETE FROM notes WHERE session IN to_purge;
DELETE FROM collection_members WHERE session IN to_purge;
DELETE FROM labels WHERE session IN to_purge;
-- A pack's topic may repeat words of what it found, so the whole receipt goes.
DELETE FROM context_receipts WHERE id IN (SELECT receipt FROM context_citations WHERE session IN to_purge);
DELETE FROM context_citations WHERE receipt NOT IN (SELECT id FROM context_receipts);
DELETE FROM evidence WHERE session IN (SELECT evidence FROM evidence_sessions WHERE session IN to_purge);
DELETE FROM evidence_sessions WHERE evidence NOT IN (SELECT session FROM evidence)

-- name: delete_edits
-- These come last, as the deletions above add to them.
DELETE FROM edits WHERE owner IN to_purge;
DELETE FROM replaced_texts WHERE owner IN to_purge
