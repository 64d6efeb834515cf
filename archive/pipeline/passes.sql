-- name: sessions_in
SELECT DISTINCT session FROM session_files
WHERE version IN (SELECT value FROM json_each(?)) AND session IN (SELECT id FROM sessions);

-- name: forgotten
SELECT session FROM forgotten;
