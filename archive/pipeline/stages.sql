-- name: sessions_in
-- Those in these versions that have at least so many messages.
SELECT id FROM sessions
WHERE id IN (SELECT session FROM session_files WHERE version IN (SELECT value FROM json_each(?1)))
  AND coalesce(messages, 0) >= ?2;
