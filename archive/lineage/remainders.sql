-- A remainder is a total, and so has no anchor. It is told from a parser's totals by its revision, -1.

-- name: totals
SELECT s.origin, (SELECT value FROM attributes WHERE session = s.id AND name = 'relation'), f.data
FROM facts AS f JOIN sessions AS s ON s.id = f.session
WHERE f.kind = 'usage_totals' AND f.session = :session;

-- name: requests
SELECT model, sum(input), sum(cache_read), sum(cache_write), sum(output), ifnull(sum(reasoning), 0),
       total(reported_cost)
FROM usage
WHERE session IN (SELECT value FROM json_each(:family)) AND anchor != 0 AND (
    session = :session
    OR :with_inherited AND anchor IN (SELECT id FROM entries WHERE session = :session)
)
GROUP BY model;

-- name: clear
DELETE FROM usage WHERE session = :session AND anchor = 0 AND revision = -1;

-- name: name_provider
UPDATE usage SET provider = :provider WHERE session = :session AND model = :model AND provider IS NULL;

-- name: add
INSERT OR REPLACE INTO usage (
    id, anchor, session, model, at, input, cache_read, cache_write, cache_write_1h, output, reasoning, final,
    reported_cost, cost_source, provider, revision
)
VALUES (
    :id, 0, :session, :model, :at, :input, :cache_read, :cache_write, 0, :output, :reasoning, 1,
    :reported_cost, :cost_source, :provider, -1
);

-- name: add_model
INSERT OR IGNORE INTO models (name) VALUES (:model);
