-- name: docs
SELECT json_group_array(rowid) FROM words WHERE words MATCH :match;

-- name: count
SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH :match LIMIT :most);

-- name: unindexed
SELECT count(*) FROM copies WHERE doc > (SELECT indexed_through FROM search.progress);
