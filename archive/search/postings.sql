-- name: docs
SELECT json_group_array(rowid) FROM words WHERE words MATCH :match;

-- name: has_at_least
SELECT 1 FROM words WHERE words MATCH :match LIMIT 1 OFFSET :count - 1;
