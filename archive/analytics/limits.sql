-- name: parts
-- The sums of each window that has readings, of each hour's other requests, and of all. Filters choose the requests
-- that count, but every request has its part in where the blocks lie.
WITH requests AS MATERIALIZED (
    SELECT session_id, request_id, occurred_at, total_tokens, cost_usd, unpriced_tokens, is_lower_bound, price_name,
           origin, {row_conditions} AS counts, {span_conditions} AS is_in_span
    FROM (SELECT *, occurred_at AS ended_at FROM usage) JOIN (SELECT session_id, origin FROM sessions) USING (session_id)
    WHERE occurred_at IS NOT NULL
),
readings AS MATERIALIZED (FROM window_readings()),
in_windows AS MATERIALIZED (
    -- A reading comes with a request, or just after it. Time alone would confuse windows that overlap.
    SELECT r.*, l.limit_name, l.window_minutes, l.window_number
    FROM requests AS r
    ASOF JOIN (SELECT DISTINCT session_id, occurred_at FROM readings) AS next
      ON next.session_id = r.session_id AND r.occurred_at <= next.occurred_at
    JOIN (SELECT DISTINCT session_id, occurred_at, limit_name, window_minutes, window_number FROM readings) AS l
      ON l.session_id = next.session_id AND l.occurred_at = next.occurred_at
    WHERE next.occurred_at - r.occurred_at < to_minutes(l.window_minutes)
)
SELECT 'window' AS kind, *, epoch_us(started_at) AS starts, epoch_us(resets_at) AS ends,
       -- A plan may be reset early, and the window before then ends before its time.
       last_read_at < max(last_read_at) OVER (PARTITION BY origin, limit_name, window_minutes) AS is_superseded
FROM limit_windows
LEFT JOIN (SELECT origin, limit_name, window_minutes, window_number, {sums} FROM in_windows GROUP BY ALL)
    USING (origin, limit_name, window_minutes, window_number)
UNION ALL BY NAME
SELECT 'hour' AS kind, origin, epoch_us(date_trunc('hour', occurred_at)) AS starts, {sums}
FROM requests ANTI JOIN in_windows USING (request_id) GROUP BY ALL
UNION ALL BY NAME
SELECT 'total' AS kind, {sums},
       array_to_string(list_sort(list(DISTINCT price_name) FILTER (counts AND unpriced_tokens > 0)), ', ')
           AS unpriced_models
FROM requests WHERE is_in_span

-- name: sums
count(*) FILTER (counts) AS requests, (sum(total_tokens) FILTER (counts))::BIGINT AS total_tokens,
round(sum(cost_usd) FILTER (counts), 9) AS cost_usd, (sum(unpriced_tokens) FILTER (counts))::BIGINT AS unpriced_tokens,
list(DISTINCT session_id) FILTER (counts) AS sessions,
list(DISTINCT session_id) FILTER (counts AND is_lower_bound) AS partial
