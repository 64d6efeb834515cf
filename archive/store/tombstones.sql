-- name: sessions
SELECT session FROM forgotten ORDER BY session;

-- name: times
SELECT DISTINCT forgotten_at FROM forgotten;

-- name: parts
SELECT id, session FROM forgotten_parts;

-- name: heirs
SELECT id, heir FROM bequests ORDER BY id, heir;

-- name: messages
SELECT id, session FROM forgotten_messages WHERE met_later <= :met_later;

-- name: messages_met_later
SELECT id FROM forgotten_messages WHERE met_later;

-- name: add_part
INSERT OR REPLACE INTO forgotten_parts VALUES (:id, :session);

-- name: add_message
INSERT INTO forgotten_messages VALUES (:id, :session, :met_later)
ON CONFLICT DO UPDATE SET session = excluded.session, met_later = excluded.met_later WHERE NOT excluded.met_later;

-- name: drop_message
DELETE FROM forgotten_messages WHERE id = :id;

-- name: add_heir
INSERT OR IGNORE INTO bequests VALUES (:id, :heir);

-- name: mark
INSERT OR IGNORE INTO forgotten (session, forgotten_at) VALUES (:session, :now);

-- name: second_copies
SELECT session FROM forgotten_sessions;

-- name: add_second_copy
INSERT OR IGNORE INTO forgotten_sessions VALUES (:session);
