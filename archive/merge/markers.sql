-- name: forgotten
SELECT session, forgotten_at FROM forgotten;

-- name: names
SELECT session, name FROM forgotten_names;

-- name: parts
SELECT id, session FROM forgotten_parts;

-- name: messages
SELECT id, session FROM forgotten_messages WHERE met_later = :met_later;

-- name: heirs
SELECT id, heir FROM bequests;

-- name: in_index
-- Each marker that names something of ours, with the session that has it.
WITH marker AS (SELECT value AS id FROM json_each(:ids))
SELECT id, id FROM sessions WHERE id IN marker
UNION SELECT claimed_parent, id FROM sessions WHERE claimed_parent IN marker AND relation IN ('subagent', 'compaction')
UNION SELECT id, session FROM copies WHERE id IN marker
UNION SELECT session, NULL FROM session_files WHERE session IN marker
UNION SELECT id, NULL FROM assets WHERE id IN marker;

-- name: in_user_db
SELECT DISTINCT session, NULL FROM (
    SELECT session FROM notes UNION SELECT session FROM tags UNION SELECT session FROM titles
    UNION SELECT session FROM summaries UNION SELECT session FROM labels
) WHERE session IN (SELECT value FROM json_each(:ids));

-- name: in_paths
SELECT CAST(n.key AS INTEGER), NULL FROM json_each(:names) AS n
WHERE EXISTS (SELECT 1 FROM file_versions WHERE instr(path, n.value));

-- name: add_name
INSERT OR IGNORE INTO forgotten_names VALUES (:session, :name);

-- name: mark
INSERT OR IGNORE INTO forgotten (session, forgotten_at) VALUES (:session, :at);
