-- name: count_unpriced
SELECT count(*) FROM models WHERE priced_by IS NOT :edition;

-- name: unpriced
SELECT name, provider, tier FROM models WHERE priced_by IS NOT :edition;

-- name: clear_rates
DELETE FROM rates WHERE model = :model AND provider = :provider AND tier = :tier;

-- name: add_rate
INSERT INTO rates (
    model, provider, tier, since, until, from_second, to_second, above, up_to,
    input, output, cache_read, cache_write, cache_write_1h
) VALUES (
    :model, :provider, :tier, :since, :until, :from_second, :to_second, :above, :up_to,
    :input, :output, :cache_read, :cache_write, :cache_write_1h
);

-- name: mark_priced
UPDATE models SET priced_by = :edition WHERE name = :model AND provider = :provider AND tier = :tier;
