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

-- name: is_late_member
SELECT 1 FROM versions AS v JOIN files AS own ON own.id = v.file
JOIN files AS other ON other.path = own.path AND other.host = own.host AND other.id < own.id
WHERE v.id = :version AND own.member != '' AND EXISTS (SELECT 1 FROM versions WHERE file = other.id)
LIMIT 1 OFFSET :earlier - 1;
