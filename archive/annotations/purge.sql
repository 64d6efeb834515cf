-- name: doomed
CREATE TEMP TABLE doomed (session INTEGER PRIMARY KEY);

-- name: doom
INSERT OR IGNORE INTO doomed VALUES (?);

-- name: delete
DELETE FROM tags WHERE session IN doomed;
DELETE FROM stars WHERE session IN doomed;
DELETE FROM titles WHERE session IN doomed;
DELETE FROM summaries WHERE session IN doomed;
DELETE FROM notes WHERE session IN doomed;
DELETE FROM collection_members WHERE session IN doomed;
DELETE FROM labels WHERE session IN doomed;
-- A pack's topic may repeat words of what it found, so the whole receipt goes.
DELETE FROM context_receipts WHERE id IN (SELECT receipt FROM context_citations WHERE session IN doomed);
DELETE FROM context_citations WHERE receipt NOT IN (SELECT id FROM context_receipts);
DELETE FROM evidence WHERE session IN (SELECT evidence FROM evidence_sessions WHERE session IN doomed);
DELETE FROM evidence_sessions WHERE evidence NOT IN (SELECT session FROM evidence)
