-- name: continuation
SELECT leaf, parent, base, started_at FROM sessions WHERE id = :session;

-- name: not_messages
SELECT j.value FROM json_each(:entries) AS j WHERE NOT EXISTS (SELECT 1 FROM copies WHERE id = j.value);
