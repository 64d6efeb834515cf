-- name: has_message
SELECT 1 FROM copies WHERE id = :id;

-- name: has_session
SELECT 1 FROM sessions WHERE id = :id;

-- name: used_assets
SELECT DISTINCT asset FROM attachments WHERE asset NOTNULL;

-- name: names
SELECT session, name FROM forgotten_names;
