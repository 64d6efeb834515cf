-- name: has_message
SELECT 1 FROM copies WHERE id = ?;
