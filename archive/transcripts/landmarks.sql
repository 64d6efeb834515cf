-- name: offsets
-- The places in :path of all that may start a turn or holds a failed call. The first message that is not injected
-- starts a turn even if it is no prompt, and the session's own first ends a subagent's wait for its task.
WITH path AS MATERIALIZED (
    SELECT j.key AS offset, c.id, c.session, c.author, c.role
    FROM json_each(:path) AS j CROSS JOIN copies AS c ON c.id = j.value AND c.current
),
failed AS (
    SELECT k.message FROM calls AS k CROSS JOIN results AS r ON r.id = k.id
    WHERE k.session IN (SELECT session FROM path) AND r.is_error
)
SELECT offset FROM path WHERE author IN ('human', 'injected') OR role = 'document' OR id IN failed
UNION SELECT min(offset) FROM path WHERE author != 'injected' GROUP BY session = :session
ORDER BY offset;
