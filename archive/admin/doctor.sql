-- name: vocabulary
PRAGMA query_only = OFF;
CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab ({schema}, words, instance);

-- name: terms
-- For each word, sums that change if it is in another row, column or place.
SELECT CAST(term AS BLOB), count(*), total(doc), total((doc % 1021 + 1) * (ifnull(offset, 0) + unicode(substr(col, 2))))
FROM vocabulary GROUP BY term;

-- name: count_indexed
SELECT docs FROM search.progress;

-- name: count_indexed_again
SELECT count(*) FROM words;

-- name: any_session
SELECT 1 FROM sessions WHERE id IN (SELECT value FROM json_each(?)) LIMIT 1;
