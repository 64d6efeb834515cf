-- name: costs
SELECT message_id, number, cost_usd, coalesce(is_lower_bound OR unpriced_tokens > 0, false) AS is_partial
FROM turns WHERE session_id = $session
