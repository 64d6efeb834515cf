-- name: add_plain_words
INSERT OR IGNORE INTO plain_words SELECT value FROM json_each(:words);

-- name: add_identifiers
INSERT OR IGNORE INTO identifiers SELECT value FROM json_each(:names);
