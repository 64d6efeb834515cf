-- The price of each model in US dollars per million tokens: the user's own, else the built-in one.
CREATE OR REPLACE VIEW prices AS
WITH own AS (
    SELECT *, coalesce(lead(since) OVER (PARTITION BY model ORDER BY since), 1::BIGINT << 62) AS until FROM tk_user.prices
)
SELECT model, since, until, 0 AS from_second, 86400 AS to_second, -1 AS above, 1::BIGINT << 62 AS up_to,
       input, output, cache_read, cache_write, cache_write_1h, 'user' AS source
FROM own
UNION ALL
SELECT model, since, least(until, o.first), from_second, to_second, above, up_to,
       input, output, cache_read, cache_write, cache_write_1h, 'genai-prices'
FROM tk_index.rates LEFT JOIN (SELECT model, min(since) AS first FROM own GROUP BY model) AS o USING (model)
WHERE since < coalesce(o.first, until);

-- One row for each billed request, priced at the rate of its date. With no time, the latest rate applies.
-- `cache_savings_usd` is what the cached tokens would have cost as plain input, less what they did cost.
-- `is_total` marks a sum over many requests, which is all that some sources give; it is priced at the base tier.
CREATE OR REPLACE VIEW usage AS
SELECT public_id(u.session) AS session_id, u.model, make_timestamp(u.at) AS occurred_at,
       u.input AS input_tokens, u.cache_read AS cache_read_tokens, u.cache_write AS cache_write_tokens,
       u.output AS output_tokens, u.reasoning AS reasoning_tokens,
       (u.input * p.input + u.cache_read * p.cache_read + (u.cache_write - u.cache_write_1h) * p.cache_write
        + u.cache_write_1h * p.cache_write_1h + u.output * p.output) / 1e6 AS cost_usd,
       u.cache_write_1h AS cache_write_1h_tokens, NOT u.final::BOOLEAN AS is_lower_bound, p.source AS price_source,
       u.reported_cost AS reported_cost_usd, u.cost_source AS reported_cost_source, public_id(u.id) AS request_id,
       u.prompt + u.output AS total_tokens, if(cost_usd IS NULL, total_tokens, 0) AS unpriced_tokens,
       (u.prompt * p.input + u.output * p.output) / 1e6 - cost_usd AS cache_savings_usd, u.anchor = 0 AS is_total
FROM (
    SELECT *, coalesce("at", 4102444800000000) AS priced_at, input + cache_read + cache_write AS prompt,
           if(anchor = 0, 0, prompt) AS priced_size
    FROM tk_index.usage
) AS u
LEFT JOIN prices AS p
  ON p.model = u.model AND u.priced_at >= p.since AND u.priced_at < p.until AND u.priced_size > p.above AND u.priced_size <= p.up_to
 AND u.priced_at // 1000000 % 86400 >= p.from_second AND u.priced_at // 1000000 % 86400 < p.to_second;
