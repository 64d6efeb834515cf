-- name: reopen
-- Bytes that are parsed again, such as an end that was cut short, are judged again.
DELETE FROM problems WHERE version = :version AND (offset >= :start OR kind = 'more_problems');

-- name: receipts
INSERT OR REPLACE INTO receipts (version, offset, seen, source, state) VALUES (?1, ?3, ?4, ?5, ?6);

-- name: sessions
INSERT OR IGNORE INTO sessions (id, origin, native_id) VALUES (?, ?, ?);

-- name: touch
UPDATE sessions SET changes = changes + 1
WHERE id IN (
    SELECT value FROM json_each(?1)
    UNION ALL
    SELECT session FROM attributes WHERE name = 'cwd_of' AND value IN (SELECT CAST(value AS TEXT) FROM json_each(?1))
);

-- name: touch_owners
UPDATE sessions SET changes = changes + 1
WHERE id IN (SELECT c.session FROM json_each(?) AS j JOIN copies AS c ON c.id = j.value);

-- name: attributes
INSERT INTO attributes VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT DO UPDATE SET weight = ?3, revision = ?4, place = ?5, value = ?6
WHERE (?3, ?4, ?5, ?6) > (weight, revision, place, value);

-- name: session_files
INSERT OR IGNORE INTO session_files VALUES (?, ?);

-- name: entries
-- The fuller tree wins, then the first position.
INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT DO UPDATE SET parent = ?3, previous = ?4, position = ?5, at = ?6, glued = ?7, depth = ?8
WHERE (?8, -?5, ifnull(?3, -1), ifnull(?4, -1), ifnull(?6, -1), ?7)
    > (depth, -position, ifnull(parent, -1), ifnull(previous, -1), ifnull(at, -1), glued);

-- name: stored_copies
SELECT c.id, c.hash, c.session, c.revision, c.at FROM json_each(?) AS j JOIN copies AS c ON c.id = j.value;

-- name: last_doc
SELECT coalesce(max(doc), 0) FROM copies;

-- name: last_page
SELECT coalesce(max(id), 0) FROM pages;

-- name: pages
INSERT INTO pages VALUES (?, ?);

-- name: copies
INSERT INTO copies (doc, id, hash, session, richness, revision, at, role, author, model, page, slot)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: prose
INSERT INTO prose VALUES (?, ?);

-- name: overlaps
INSERT OR IGNORE INTO overlaps VALUES (?, ?);

-- name: restamp
-- A replay may be stamped with the time of the fork, so the earliest time is the true one.
UPDATE copies SET revision = max(revision, ?1), at = coalesce(min(at, ?2), at, ?2) WHERE id = ?3 AND hash = ?4;

-- name: elect
UPDATE copies
SET session = ?2,
    current = doc = (SELECT doc FROM copies WHERE id = ?1 ORDER BY richness DESC, revision DESC, hash DESC LIMIT 1)
WHERE id = ?1;

-- name: calls
INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT DO UPDATE SET message = ?2, session = ?3, richness = ?4, at = ?5, name = ?6, command = ?7, path = ?8
WHERE (?4, -ifnull(?5, 9e18), ?2, ifnull(?6, ''), ifnull(?7, ''), ifnull(?8, ''))
    > (richness, -ifnull(at, 9e18), message, ifnull(name, ''), ifnull(command, ''), ifnull(path, ''));

-- name: results
-- A result that states its outcome beats one that does not, and a failure beats a success.
INSERT INTO results VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
ON CONFLICT DO UPDATE
SET message = ?2, richness = ?3, at = ?4, is_error = ?5, exit_code = ?6, refused = ?7, child = ?8, preview = ?9
WHERE (ifnull(?5, -1), ?6 NOTNULL, ?8 NOTNULL, ?3, -ifnull(?4, 9e18), ?2, ifnull(?6, 0), ifnull(?9, ''),
       ifnull(?7, 0), ifnull(?8, 0))
    > (ifnull(is_error, -1), exit_code NOTNULL, child NOTNULL, richness, -ifnull(at, 9e18), message,
       ifnull(exit_code, 0), ifnull(preview, ''), ifnull(refused, 0), ifnull(child, 0));

-- name: usage
-- Every line of a response repeats its usage, and early lines hold partial counts. So copies of one revision merge
-- to the largest figures. A higher revision replaces them.
INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET anchor = iif(
        (ifnull(excluded.at, 9e18), excluded.anchor, excluded.session) < (ifnull(at, 9e18), anchor, session),
        excluded.anchor, anchor),
    session = iif(
        (ifnull(excluded.at, 9e18), excluded.anchor, excluded.session) < (ifnull(at, 9e18), anchor, session),
        excluded.session, session),
    model = coalesce(min(model, excluded.model), model, excluded.model),
    at = coalesce(min(at, excluded.at), at, excluded.at),
    tier = coalesce(min(tier, excluded.tier), tier, excluded.tier),
    provider = coalesce(min(provider, excluded.provider), provider, excluded.provider),
    input = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.input WHEN -1 THEN input
        ELSE max(input, excluded.input) END,
    cache_read = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cache_read WHEN -1 THEN cache_read
        ELSE max(cache_read, excluded.cache_read) END,
    cache_write = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cache_write WHEN -1 THEN cache_write
        ELSE max(cache_write, excluded.cache_write) END,
    cache_write_1h = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cache_write_1h WHEN -1 THEN cache_write_1h
        ELSE max(cache_write_1h, excluded.cache_write_1h) END,
    output = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.output WHEN -1 THEN output
        ELSE max(output, excluded.output) END,
    final = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.final WHEN -1 THEN final
        ELSE max(final, excluded.final) END,
    reasoning = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.reasoning WHEN -1 THEN reasoning
        ELSE coalesce(max(reasoning, excluded.reasoning), reasoning, excluded.reasoning) END,
    reported_cost = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.reported_cost WHEN -1 THEN reported_cost
        ELSE coalesce(max(reported_cost, excluded.reported_cost), reported_cost, excluded.reported_cost) END,
    cost_source = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cost_source WHEN -1 THEN cost_source
        ELSE coalesce(min(cost_source, excluded.cost_source), cost_source, excluded.cost_source) END,
    revision = max(revision, excluded.revision);

-- name: models
INSERT OR IGNORE INTO models (name) VALUES (?);

-- name: events
INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
ON CONFLICT DO UPDATE SET session = ?2, kind = ?3, at = ?4, detail = ?5, unknown = ?6, source = ?7
WHERE (ifnull(?4, 9e18), ifnull(?3, ''), ifnull(?5, ''), ?2) < (ifnull(at, 9e18), ifnull(kind, ''), ifnull(detail, ''), session);

-- name: attachments
INSERT OR IGNORE INTO attachments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: assets
INSERT INTO assets VALUES (?1, ?2) ON CONFLICT DO UPDATE SET version = max(version, ?2);

-- name: spills
INSERT INTO spills VALUES (?1, ?2) ON CONFLICT DO UPDATE SET message = min(message, ?2);

-- name: leaf_titles
INSERT INTO leaf_titles VALUES (?1, ?2) ON CONFLICT DO UPDATE SET title = max(title, ?2);

-- name: former_ids
INSERT INTO former_ids VALUES (?1, ?2) ON CONFLICT DO UPDATE SET id = min(id, ?2);

-- name: facts
INSERT INTO facts VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT DO UPDATE SET session = ?3, at = ?4, revision = ?5, data = ?6 WHERE (?5, ?6) > (revision, data);

-- name: problems
INSERT OR IGNORE INTO problems VALUES (?, ?, ?, ?);
