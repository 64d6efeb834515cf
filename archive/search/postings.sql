-- name: docs
SELECT json_group_array(rowid) FROM words WHERE words MATCH :match;

-- name: count
SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH :match LIMIT :most);

-- name: unindexed
SELECT (SELECT coalesce(max(doc), 0) FROM copies) - (SELECT indexed_through FROM search.progress);
