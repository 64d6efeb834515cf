-- name: messages
SELECT session, nullif(at, 0) AS sent, author, model FROM copies
WHERE session IN (SELECT value FROM json_each(:sessions)) AND current AND author NOTNULL

-- name: figures
-- Both Polars and SQLite run this, so it keeps to the SQL that they share.
WITH counts AS (
    SELECT session,
           sum(CASE WHEN author = 'human' THEN 1 ELSE 0 END) AS human,
           sum(CASE WHEN author = 'assistant' THEN 1 ELSE 0 END) AS assistant,
           sum(CASE WHEN author = 'tool' THEN 1 ELSE 0 END) AS tool,
           sum(CASE WHEN author = 'injected' THEN 1 ELSE 0 END) AS injected
    FROM messages GROUP BY session
),
-- A gap of more than five minutes between two messages is a break, not work.
gaps AS (
    SELECT session, sent - lag(sent) OVER (PARTITION BY session ORDER BY sent) AS gap
    FROM messages WHERE sent IS NOT NULL
),
activity AS (
    SELECT session, sum(CASE WHEN gap <= 300000000 THEN gap ELSE 0 END) AS active FROM gaps GROUP BY session
),
-- A wait runs from a prompt to the reply that follows it. Of several prompts in a row, the last counts.
dialogue AS (
    SELECT session, sent, CASE WHEN author = 'assistant' THEN 1 ELSE 0 END AS is_reply
    FROM messages WHERE sent IS NOT NULL AND author IN ('human', 'assistant')
),
steps AS (
    SELECT session, is_reply,
           lag(is_reply) OVER (PARTITION BY session ORDER BY sent, is_reply) AS follows_reply,
           sent - lag(sent) OVER (PARTITION BY session ORDER BY sent, is_reply) AS wait
    FROM dialogue
),
waits AS (
    SELECT session, wait, row_number() OVER (PARTITION BY session ORDER BY wait) AS place,
           count(wait) OVER (PARTITION BY session) AS total
    FROM steps WHERE is_reply = 1 AND follows_reply = 0
),
median_waits AS (
    SELECT session, min(wait) AS latency FROM waits WHERE place * 2 >= total GROUP BY session
),
-- The model with most replies. Of equals, the first by name.
model_replies AS (
    SELECT session, model, count(*) AS replies
    FROM messages WHERE author = 'assistant' AND model != '' GROUP BY session, model
),
model_leads AS (
    SELECT session, model, replies, max(replies) OVER (PARTITION BY session) AS most FROM model_replies
),
main_models AS (
    SELECT session, min(model) AS model FROM model_leads WHERE replies = most GROUP BY session
),
-- The session's last answer is looked for among its last thirty replies.
reply_ages AS (
    SELECT session, sent, row_number() OVER (PARTITION BY session ORDER BY sent DESC) AS age
    FROM dialogue WHERE is_reply = 1
),
last_replies AS (
    SELECT session, min(sent) AS last_replies_since FROM reply_ages WHERE age <= 30 GROUP BY session
)
SELECT session, human, assistant, tool, injected, active, latency, model, last_replies_since
FROM counts
LEFT JOIN activity USING (session)
LEFT JOIN median_waits USING (session)
LEFT JOIN main_models USING (session)
LEFT JOIN last_replies USING (session)
