-- name: sessions
SELECT session FROM forgotten ORDER BY session;

-- name: parts
SELECT id, session FROM forgotten_parts;

-- name: bequests
SELECT id, heir FROM bequests ORDER BY id, heir;

-- name: messages
SELECT id, session FROM forgotten_messages WHERE met_later <= ?;

-- name: add_part
INSERT OR REPLACE INTO forgotten_parts VALUES (?, ?);

-- name: add_message
INSERT INTO forgotten_messages VALUES (?, ?, ?)
ON CONFLICT DO UPDATE SET session = excluded.session, met_later = excluded.met_later WHERE NOT excluded.met_later;

-- name: add_bequest
INSERT OR IGNORE INTO bequests VALUES (?, ?);

-- name: mark
INSERT OR IGNORE INTO forgotten (session, forgotten_at) VALUES (?, ?);

-- name: second_copies
SELECT session FROM forgotten_sessions;

-- name: add_second_copy
INSERT OR IGNORE INTO forgotten_sessions VALUES (?);
