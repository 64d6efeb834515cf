-- Each stored request with its rates and its cost. This is the only place where cost is worked out.
-- The status line runs the query in SQLite, as DuckDB starts too slowly for it, so its SQL must suit both.
CREATE OR REPLACE MACRO priced_requests() AS TABLE
SELECT *,
       (input * input_rate + cache_read * cache_read_rate + (cache_write - cache_write_1h) * cache_write_rate
        + cache_write_1h * cache_write_1h_rate + output * output_rate) / 1e6 AS cost_usd
FROM (
    SELECT u.*, coalesce(own.input, listed.input) AS input_rate, coalesce(own.output, listed.output) AS output_rate,
           coalesce(own.cache_read, listed.cache_read) AS cache_read_rate,
           coalesce(own.cache_write, listed.cache_write) AS cache_write_rate,
           coalesce(own.cache_write_1h, listed.cache_write_1h) AS cache_write_1h_rate,
           CASE WHEN own.model IS NOT NULL THEN 'user' WHEN listed.model IS NOT NULL THEN 'genai-prices' END
               AS price_source
    FROM (
        -- `price set` knows a request by its `price_name`: "gpt-5.5", "gpt-5.5:flex", or "unnamed" with no model.
        -- One with no time is priced as if it were made in the year 2100.
        SELECT *, coalesce(nullif(model, ''), 'unnamed') || coalesce(':' || nullif(tier, ''), '') AS price_name,
               coalesce("at", 4102444800000000) AS priced_at, coalesce("at" % 86400000000, 0) AS time_of_day,
               input + cache_read + cache_write AS prompt,
               CASE WHEN anchor = 0 THEN 0 ELSE input + cache_read + cache_write END AS priced_size
        FROM tk_index.usage
    ) AS u
    LEFT JOIN (
        -- Each of the user's prices holds until the next one for that model.
        SELECT *, lead(since, 1, 4611686018427387904) OVER (PARTITION BY model ORDER BY since) AS until
        FROM tk_user.prices
    ) AS own ON own.model = u.price_name AND u.priced_at >= own.since AND u.priced_at < own.until
    LEFT JOIN tk_index.rates AS listed
      ON listed.model = u.model AND listed.provider = coalesce(u.provider, '') AND listed.tier = coalesce(u.tier, '')
     AND u.priced_at >= listed.since AND u.priced_at < listed.until
     AND u.time_of_day >= listed.from_second * 1000000 AND u.time_of_day < listed.to_second * 1000000
     AND u.priced_size > listed.above AND u.priced_size <= listed.up_to
);
