-- name: set
INSERT OR REPLACE INTO prices (model, since, input, output, cache_read, cache_write, cache_write_1h)
VALUES (:model, :since, :input, :output, :cache_read, :cache_write, :cache_write_1h);

-- name: unset
DELETE FROM prices WHERE model = :model;

-- name: list
SELECT model, since, input, output, cache_read, cache_write, cache_write_1h FROM prices ORDER BY model, since;
