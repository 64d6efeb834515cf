-- name: cost
WITH usage AS ({requests}),
prices AS (
    SELECT value ->> 'model' AS model, value ->> 'since' AS since, value ->> 'input' AS input,
           value ->> 'output' AS output, value ->> 'cache_read' AS cache_read, value ->> 'cache_write' AS cache_write,
           value ->> 'cache_write_1h' AS cache_write_1h
    FROM json_each(:prices)
)
SELECT count(*), count(cost_usd), sum(cost_usd) FROM ({priced})

-- name: of_session
WITH RECURSIVE working (id) AS (
    SELECT id FROM sessions WHERE native_id = :native_id
    UNION
    SELECT s.id FROM working JOIN sessions AS s ON s.claimed_parent = working.id
    WHERE s.relation IN ('subagent', 'compaction')
)
SELECT * FROM main.usage WHERE session IN working

-- name: since
-- Requests have no index by time, so their sessions are found first.
SELECT * FROM main.usage
WHERE at >= :since AND session IN (
    SELECT id FROM sessions WHERE (ended_at >= :since OR changes > settled) AND origin = ifnull(:origin, origin)
)

-- name: hours
SELECT DISTINCT at - at % 3600000000 AS hour FROM usage
WHERE at BETWEEN :since AND :now AND session IN (
    SELECT id FROM sessions WHERE (ended_at >= :since OR changes > settled) AND origin = :origin
)
ORDER BY hour

-- name: last_reading
WITH own AS (SELECT * FROM rate_limits WHERE session IN (SELECT id FROM sessions WHERE origin = :origin))
SELECT window_minutes, resets_at, max(used_percent) FROM own
WHERE at = (SELECT max(at) FROM own) AND resets_at > :now AND window_minutes > 0
GROUP BY window_minutes ORDER BY window_minutes
