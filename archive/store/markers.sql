-- name: sessions
SELECT session FROM forgotten ORDER BY session;

-- name: parts
SELECT id, session FROM forgotten_parts;

-- name: bequests
SELECT id, heir FROM bequests ORDER BY id, heir;
