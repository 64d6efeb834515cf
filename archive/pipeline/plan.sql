-- name: sessions_in
-- Those in these versions that have at least so many messages.
SELECT id FROM sessions
WHERE id IN (SELECT session FROM session_files WHERE version IN (SELECT value FROM json_each(:versions)))
  AND coalesce(messages, 0) >= :min_messages;

-- name: versions_of_files
SELECT v.id FROM json_each(:paths) AS named JOIN files AS f ON f.path = named.value JOIN versions AS v ON v.file = f.id
ORDER BY v.id;

-- name: seen
SELECT version, seen FROM receipts WHERE version IN (SELECT value FROM json_each(:versions));
