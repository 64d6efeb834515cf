-- name: session
SELECT origin, native_id, cwd, started_at FROM sessions WHERE id = :session;

-- name: files
SELECT f.version, p.path || CASE WHEN p.member = '' THEN '' ELSE '/' || p.member END, r.source
FROM session_files AS f JOIN receipt_files AS p USING (version) JOIN receipts AS r USING (version)
WHERE f.session = :session ORDER BY f.version DESC;

-- name: holds_others
SELECT 1 FROM session_files AS f JOIN sessions AS s ON s.id = f.session
WHERE f.version = :version AND s.id != :session AND coalesce(s.relation, '') NOT IN ('subagent', 'compaction');

-- name: source
SELECT source FROM receipts WHERE version = :version;

-- name: subagents
WITH RECURSIVE below(id) AS (
    SELECT :session
    UNION SELECT s.id FROM sessions AS s JOIN below ON s.claimed_parent = below.id AND s.parent = below.id
    WHERE s.relation IN ('subagent', 'compaction')
)
SELECT id FROM below WHERE id != :session;
