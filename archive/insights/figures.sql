-- name: messages
SELECT session, nullif(at, 0) AS sent, author, model, 1 AS is_new FROM copies
WHERE session IN (SELECT value FROM json_each(:sessions)) AND current AND author NOTNULL

-- name: earliest_appended
SELECT min(nullif(at, 0)) FROM copies WHERE session = :session AND doc > :after_doc AND current AND author NOTNULL;

-- name: appended_messages
-- Each author's last message comes before them, since the first gap and the first wait start there.
SELECT session, nullif(at, 0) AS sent, author, model, 1 AS is_new FROM copies
WHERE session = :session AND doc > :after_doc AND current AND author NOTNULL
UNION ALL
SELECT :session, value, key, NULL, 0 FROM json_each(:last_sent)

-- name: figures
-- Both Polars and SQLite run this, so it keeps to the SQL that they share.
WITH gaps AS (
    SELECT session, is_new, sent - lag(sent) OVER (PARTITION BY session ORDER BY sent) AS gap
    FROM messages WHERE sent IS NOT NULL
),
dialogue AS (
    SELECT session, sent, is_new, CASE WHEN author = 'assistant' THEN 1 ELSE 0 END AS is_reply
    FROM messages WHERE sent IS NOT NULL AND author IN ('human', 'assistant')
),
steps AS (
    SELECT session, is_reply, is_new,
           lag(is_reply) OVER (PARTITION BY session ORDER BY sent, is_reply) AS follows_reply,
           sent - lag(sent) OVER (PARTITION BY session ORDER BY sent, is_reply) AS wait
    FROM dialogue
)
SELECT session, 'messages' AS kind, author AS name, sum(is_new) AS amount FROM messages GROUP BY session, author
UNION ALL
SELECT session, 'replies' AS kind, model AS name, sum(is_new) AS amount
FROM messages WHERE author = 'assistant' AND model != '' GROUP BY session, model
UNION ALL
SELECT session, 'last_sent' AS kind, author AS name, max(sent) AS amount
FROM messages WHERE sent IS NOT NULL GROUP BY session, author
UNION ALL
-- A gap of more than five minutes between two messages is a break, not work.
SELECT session, 'active' AS kind, '' AS name, sum(CASE WHEN gap <= 300000000 THEN gap ELSE 0 END) AS amount
FROM gaps WHERE is_new = 1 GROUP BY session
UNION ALL
-- A wait runs from a prompt to the reply that follows it. Of several prompts in a row, the last counts.
SELECT session, 'wait' AS kind, '' AS name, wait AS amount
FROM steps WHERE is_new = 1 AND is_reply = 1 AND follows_reply = 0
