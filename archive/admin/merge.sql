-- name: sessions
SELECT id FROM sessions;

-- name: describe
SELECT native_id, title, messages FROM sessions WHERE id = :session;
