-- name: words_starting
SELECT word FROM plain_words WHERE word >= :start AND word < :start || '{';

-- name: identifiers
SELECT group_concat(name, ' ') FROM identifiers;

-- name: words_of_length
SELECT group_concat(word, ' ') FROM (
    SELECT word FROM plain_words WHERE length(word) BETWEEN :shortest AND :longest
    UNION ALL
    SELECT lower(name) FROM identifiers WHERE length(name) BETWEEN :shortest AND :longest
);

-- name: words_among
SELECT word FROM plain_words WHERE word IN (SELECT value FROM json_each(:words)) ORDER BY word;
