-- name: tables
SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*';

-- name: leave_no_trace
-- As a rule FTS5 only notes that a word was deleted, and so keeps it. This looks for each word in every segment.
PRAGMA cache_size = -49152;
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

-- name: as_usual
INSERT INTO words (words, rank) VALUES ('secure-delete', 0);

-- name: remove
INSERT INTO words (words, rowid, prose, thinking, tool) VALUES ('delete', ?, ?, ?, ?);

-- name: remove_words
CREATE TEMP TABLE unused AS SELECT value AS word FROM json_each(:words)
WHERE NOT EXISTS (SELECT 1 FROM words WHERE words MATCH '"' || value || '"');
DELETE FROM plain_words WHERE word IN unused;
DELETE FROM identifiers WHERE lower(name) IN unused;

-- name: count_copies
SELECT count(*) FROM copies;

-- name: indexed
SELECT id FROM words_docsize WHERE id IN (SELECT value FROM json_each(:docs)) ORDER BY id;

-- name: count_removed
UPDATE progress SET docs = docs - :docs;
