-- The price of each model in US dollars per million tokens: the user's own, else the built-in one. A built-in price
-- is for one `provider` (NULL where the source names none) and one `tier` (NULL for the standard one).
CREATE OR REPLACE VIEW prices AS
SELECT model, since, coalesce(lead(since) OVER (PARTITION BY model ORDER BY since), 1::BIGINT << 62) AS until,
       0 AS from_second, 86400 AS to_second, -1 AS above, 1::BIGINT << 62 AS up_to,
       input, output, cache_read, cache_write, cache_write_1h, 'user' AS source, NULL AS provider, NULL AS tier
FROM tk_user.prices
UNION ALL
SELECT r.model, r.since, least(r.until, own.first), from_second, to_second, above, up_to,
       input, output, cache_read, cache_write, cache_write_1h, 'genai-prices', nullif(provider, ''), nullif(tier, '')
FROM tk_index.rates AS r
LEFT JOIN (SELECT model, min(since) AS first FROM tk_user.prices GROUP BY model) AS own
  ON own.model = r.model || coalesce(':' || nullif(r.tier, ''), '')
WHERE r.since < coalesce(own.first, r.until);

-- One row for each billed request, priced at the rate of its date, `provider` and `tier` (NULL for the standard one).
-- With no time, the latest rate applies. `price_name` is the name under which `price set` prices it.
-- `cache_savings_usd` is what the cached tokens would have cost as plain input, less what they did cost.
-- `is_total` marks a sum over many requests, which is all that some sources give; it gets no long-context rate.
CREATE OR REPLACE VIEW usage AS
SELECT public_id(u.session) AS session_id, u.model, make_timestamp(u.at) AS occurred_at,
       u.input AS input_tokens, u.cache_read AS cache_read_tokens, u.cache_write AS cache_write_tokens,
       u.output AS output_tokens, u.reasoning AS reasoning_tokens, u.cost_usd,
       u.cache_write_1h AS cache_write_1h_tokens, NOT u.final::BOOLEAN AS is_lower_bound, u.price_source,
       u.reported_cost AS reported_cost_usd, u.cost_source AS reported_cost_source, public_id(u.id) AS request_id,
       u.prompt + u.output AS total_tokens, if(u.cost_usd IS NULL, total_tokens, 0) AS unpriced_tokens,
       (u.prompt * u.input_rate + u.output * u.output_rate) / 1e6 - u.cost_usd AS cache_savings_usd,
       u.anchor = 0 AS is_total, u.provider, u.tier, u.price_name, u.effort
FROM priced_requests() AS u;
