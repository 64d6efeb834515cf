-- The name that `price set` knows a request by: "gpt-5.5", "gpt-5.5:flex", or "unnamed" where it has no model.
CREATE OR REPLACE MACRO price_key(model, tier) AS
coalesce(nullif(model, ''), 'unnamed') || coalesce(':' || nullif(tier, ''), '');

-- Each of the user's prices holds until the next one for that model.
CREATE OR REPLACE MACRO own_rates() AS TABLE
SELECT *, coalesce(lead(since) OVER (PARTITION BY model ORDER BY since), 1::BIGINT << 62) AS until
FROM tk_user.prices;

-- The price of each model in US dollars per million tokens: the user's own, else the built-in one. A built-in price
-- is for one `provider` (NULL where the source names none) and one `tier` (NULL for the standard one).
CREATE OR REPLACE VIEW prices AS
SELECT model, since, until, 0 AS from_second, 86400 AS to_second, -1 AS above, 1::BIGINT << 62 AS up_to,
       input, output, cache_read, cache_write, cache_write_1h, 'user' AS source, NULL AS provider, NULL AS tier
FROM own_rates()
UNION ALL
SELECT r.model, r.since, least(r.until, own.first), from_second, to_second, above, up_to,
       input, output, cache_read, cache_write, cache_write_1h, 'genai-prices', nullif(provider, ''), nullif(tier, '')
FROM tk_index.rates AS r
LEFT JOIN (SELECT model, min(since) AS first FROM tk_user.prices GROUP BY model) AS own
  ON own.model = price_key(r.model, r.tier)
WHERE r.since < coalesce(own.first, r.until);

-- One row for each billed request, priced at the rate of its date, `provider` and `tier` (NULL for the standard one).
-- With no time, the latest rate applies. `price_name` is the name under which `price set` prices it.
-- `cache_savings_usd` is what the cached tokens would have cost as plain input, less what they did cost.
-- `is_total` marks a sum over many requests, which is all that some sources give; it gets no long-context rate.
CREATE OR REPLACE VIEW usage AS
SELECT public_id(u.session) AS session_id, u.model, make_timestamp(u.at) AS occurred_at,
       u.input AS input_tokens, u.cache_read AS cache_read_tokens, u.cache_write AS cache_write_tokens,
       u.output AS output_tokens, u.reasoning AS reasoning_tokens,
       (u.input * coalesce(own.input, listed.input)
        + u.cache_read * coalesce(own.cache_read, listed.cache_read)
        + (u.cache_write - u.cache_write_1h) * coalesce(own.cache_write, listed.cache_write)
        + u.cache_write_1h * coalesce(own.cache_write_1h, listed.cache_write_1h)
        + u.output * coalesce(own.output, listed.output)) / 1e6 AS cost_usd,
       u.cache_write_1h AS cache_write_1h_tokens, NOT u.final::BOOLEAN AS is_lower_bound,
       CASE WHEN own.model IS NOT NULL THEN 'user' WHEN listed.model IS NOT NULL THEN 'genai-prices' END AS price_source,
       u.reported_cost AS reported_cost_usd, u.cost_source AS reported_cost_source, public_id(u.id) AS request_id,
       u.prompt + u.output AS total_tokens, if(cost_usd IS NULL, total_tokens, 0) AS unpriced_tokens,
       (u.prompt * coalesce(own.input, listed.input) + u.output * coalesce(own.output, listed.output)) / 1e6
           - cost_usd AS cache_savings_usd,
       u.anchor = 0 AS is_total, u.provider, u.tier, u.price_name, u.effort
FROM (
    SELECT *, price_key(model, tier) AS price_name,
           coalesce("at", epoch_us(TIMESTAMP '2100-01-01')) AS priced_at,
           priced_at // 1000000 % 86400 AS second_of_day,
           input + cache_read + cache_write AS prompt,
           if(anchor = 0, 0, prompt) AS priced_size
    FROM tk_index.usage
) AS u
LEFT JOIN own_rates() AS own ON own.model = u.price_name AND u.priced_at >= own.since AND u.priced_at < own.until
LEFT JOIN tk_index.rates AS listed
  ON listed.model = u.model AND listed.provider = coalesce(u.provider, '') AND listed.tier = coalesce(u.tier, '')
 AND u.priced_at >= listed.since AND u.priced_at < listed.until
 AND u.second_of_day >= listed.from_second AND u.second_of_day < listed.to_second
 AND u.priced_size > listed.above AND u.priced_size <= listed.up_to;
