-- name: indexed_through
SELECT indexed_through FROM progress;

-- name: small_cache
-- The stage reads each page of index.db once.
PRAGMA cache_size = -512;

-- name: copies_after
SELECT c.doc, c.page, c.slot, c.author ISNULL, iif(c.page ISNULL, (SELECT CAST(text AS BLOB) FROM prose WHERE doc = c.doc), NULL)
FROM copies AS c WHERE c.doc > :after ORDER BY c.doc;

-- name: add
INSERT INTO words (rowid, prose, thinking, tool) VALUES (?, ?, ?, ?);

-- name: advance
UPDATE progress SET indexed_through = :through, docs = docs + :docs;
