-- A statement named for a table of schemas/arrow.py takes that table's rows by position, since it runs for each.

-- name: reopen
-- Bytes that are parsed again, such as an end that was cut short, are judged again.
DELETE FROM problems WHERE version = :version AND (offset >= :start OR kind = 'more_problems');

-- name: receipts
-- The second column of a staged receipt, `start`, is not stored.
INSERT OR REPLACE INTO receipts (version, offset, seen, source, state) VALUES (?1, ?3, ?4, ?5, ?6);

-- name: sessions
-- Of two origins that share their ids (ids.py), the same one wins in whatever order they come.
INSERT INTO sessions (id, origin, native_id) VALUES (?, ?, ?)
ON CONFLICT (id) DO UPDATE SET origin = excluded.origin WHERE excluded.origin > origin;

-- name: touch
UPDATE sessions SET changes = changes + 1
WHERE id IN (
    SELECT value FROM json_each(:sessions)
    UNION ALL
    SELECT session FROM attributes
    WHERE name = 'cwd_of' AND value IN (SELECT CAST(value AS TEXT) FROM json_each(:sessions))
);

-- name: touch_owners
UPDATE sessions SET changes = changes + 1
WHERE id IN (SELECT c.session FROM json_each(:messages) AS j JOIN copies AS c ON c.id = j.value);
DELETE FROM resume_points
WHERE session IN (SELECT c.session FROM json_each(:messages) AS j JOIN copies AS c ON c.id = j.value);

-- name: attributes
INSERT INTO attributes (session, name, weight, revision, place, value)
VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET weight = excluded.weight, revision = excluded.revision, place = excluded.place, value = excluded.value
WHERE (excluded.weight, excluded.revision, excluded.place, excluded.value)
    > (weight, revision, place, value);

-- name: session_files
INSERT OR IGNORE INTO session_files (session, version) VALUES (?, ?);

-- name: entries
-- The fuller tree wins, then the first position.
INSERT INTO entries (session, id, parent, previous, position, at, glued, depth)
VALUES (?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET parent = excluded.parent, previous = excluded.previous, position = excluded.position, at = excluded.at,
    glued = excluded.glued, depth = excluded.depth
WHERE (excluded.depth, -excluded.position, ifnull(excluded.parent, -1), ifnull(excluded.previous, -1),
       ifnull(excluded.at, -1), excluded.glued)
    > (depth, -position, ifnull(parent, -1), ifnull(previous, -1), ifnull(at, -1), glued);

-- name: stored_copies
SELECT c.id, c.hash, c.session, c.revision, c.at FROM json_each(:messages) AS j JOIN copies AS c ON c.id = j.value;

-- name: changes
SELECT total_changes();

-- name: last_doc
SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'copies';

-- name: last_page
SELECT coalesce(max(id), 0) FROM pages;

-- name: pages
INSERT INTO pages (id, data) VALUES (?, ?);

-- name: copies
INSERT INTO copies (doc, id, hash, session, richness, revision, at, role, author, model, page, slot)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: prose
INSERT INTO prose (doc, text) VALUES (?, ?);

-- name: overlaps
INSERT OR IGNORE INTO overlaps (session, other) VALUES (?, ?);

-- name: restamp
-- A replay may be stamped with the time of the fork, so the earliest time is the true one.
UPDATE copies SET revision = max(revision, :revision), at = coalesce(min(at, :at), at, :at)
WHERE id = :message AND hash = :hash;

-- name: elect
UPDATE copies
SET session = :session,
    current = doc = (
        SELECT doc FROM copies WHERE id = :message ORDER BY richness DESC, revision DESC, hash DESC LIMIT 1
    )
WHERE id = :message;

-- name: calls
INSERT INTO calls (id, message, session, richness, at, name, command, path, input)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET message = excluded.message, session = excluded.session, richness = excluded.richness, at = excluded.at,
    name = excluded.name, command = excluded.command, path = excluded.path, input = excluded.input
WHERE (excluded.richness, -ifnull(excluded.at, 9e18), excluded.message, ifnull(excluded.name, ''),
       ifnull(excluded.command, ''), ifnull(excluded.path, ''), ifnull(excluded.input, ''))
    > (richness, -ifnull(at, 9e18), message, ifnull(name, ''), ifnull(command, ''), ifnull(path, ''),
       ifnull(input, ''));

-- name: results
-- A result that states its outcome beats one that does not, and a failure beats a success.
INSERT INTO results (id, message, richness, at, is_error, exit_code, refused, child, preview, output_bytes)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET message = excluded.message, richness = excluded.richness, at = excluded.at, is_error = excluded.is_error,
    exit_code = excluded.exit_code, refused = excluded.refused, child = excluded.child,
    preview = excluded.preview
WHERE (ifnull(excluded.is_error, -1), excluded.exit_code NOTNULL, excluded.child NOTNULL, excluded.richness,
       -ifnull(excluded.at, 9e18), excluded.message, ifnull(excluded.exit_code, 0),
       ifnull(excluded.preview, ''), ifnull(excluded.refused, 0), ifnull(excluded.child, 0))
    > (ifnull(is_error, -1), exit_code NOTNULL, child NOTNULL, richness, -ifnull(at, 9e18), message,
       ifnull(exit_code, 0), ifnull(preview, ''), ifnull(refused, 0), ifnull(child, 0));

-- name: output_bytes
-- The copy that states a call's outcome may hold only an excerpt of its output, so the largest size wins.
UPDATE results SET output_bytes = ?10 WHERE id = ?1 AND output_bytes < ?10;

-- name: children
INSERT OR IGNORE INTO children (call, child) VALUES (?, ?);

-- name: mentions
INSERT OR IGNORE INTO mentions (id, version) VALUES (?, ?);

-- name: dependents
INSERT OR IGNORE INTO dependents (id, session) VALUES (?, ?);

-- name: usage
-- Every line of a response repeats its usage, and early lines hold partial counts. So copies of one revision merge
-- to the largest figures. A higher revision replaces them.
INSERT INTO usage (
    id, anchor, session, model, at, input, cache_read, cache_write, cache_write_1h, output, reasoning, final,
    reported_cost, cost_source, tier, provider, revision, effort
)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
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
    effort = coalesce(min(effort, excluded.effort), effort, excluded.effort),
    input = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.input WHEN -1 THEN input
        ELSE max(input, excluded.input) END,
    cache_read = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cache_read WHEN -1 THEN cache_read
        ELSE max(cache_read, excluded.cache_read) END,
    cache_write = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cache_write WHEN -1 THEN cache_write
        ELSE max(cache_write, excluded.cache_write) END,
    cache_write_1h = CASE sign(excluded.revision - revision)
        WHEN 1 THEN excluded.cache_write_1h WHEN -1 THEN cache_write_1h
        ELSE max(cache_write_1h, excluded.cache_write_1h) END,
    output = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.output WHEN -1 THEN output
        ELSE max(output, excluded.output) END,
    final = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.final WHEN -1 THEN final
        ELSE max(final, excluded.final) END,
    reasoning = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.reasoning WHEN -1 THEN reasoning
        ELSE coalesce(max(reasoning, excluded.reasoning), reasoning, excluded.reasoning) END,
    reported_cost = CASE sign(excluded.revision - revision)
        WHEN 1 THEN excluded.reported_cost WHEN -1 THEN reported_cost
        ELSE coalesce(max(reported_cost, excluded.reported_cost), reported_cost, excluded.reported_cost) END,
    cost_source = CASE sign(excluded.revision - revision) WHEN 1 THEN excluded.cost_source WHEN -1 THEN cost_source
        ELSE coalesce(min(cost_source, excluded.cost_source), cost_source, excluded.cost_source) END,
    revision = max(revision, excluded.revision);

-- name: rate_limits
INSERT INTO rate_limits (id, session, at, used_percent, window_minutes, resets_at, name, plan)
VALUES (?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET session = excluded.session, at = excluded.at, used_percent = excluded.used_percent,
    window_minutes = excluded.window_minutes, resets_at = excluded.resets_at, name = excluded.name, plan = excluded.plan
WHERE (ifnull(excluded.at, 9e18), excluded.session, excluded.used_percent, ifnull(excluded.window_minutes, 0),
       ifnull(excluded.resets_at, 0), ifnull(excluded.name, ''), ifnull(excluded.plan, ''))
    < (ifnull(at, 9e18), session, used_percent, ifnull(window_minutes, 0), ifnull(resets_at, 0), ifnull(name, ''),
       ifnull(plan, ''));

-- name: models
INSERT OR IGNORE INTO models (name, provider, tier)
SELECT DISTINCT model, ifnull(provider, ''), ifnull(tier, '') FROM json_each(:requests) AS j CROSS JOIN usage AS u ON u.id = j.value
WHERE model NOTNULL;

-- name: resumable
SELECT session FROM resume_points WHERE session IN (SELECT value FROM json_each(:sessions));

-- name: note_appended
INSERT OR IGNORE INTO resume_entries (session, id) SELECT :session, value FROM json_each(:entries);
DELETE FROM resume_points AS point
WHERE session = :session AND EXISTS (
    SELECT 1 FROM json_each(:entries) AS j
    WHERE EXISTS (SELECT 1 FROM copies WHERE id = j.value AND doc <= point.last_doc)
       OR EXISTS (SELECT 1 FROM entries WHERE session = :session AND id = j.value AND position < point.entries)
);

-- name: note_shared_requests
-- A request for a message that relatives hold too bears on who owns it, and on what is left of their totals.
DELETE FROM resume_points AS point
WHERE session IN (SELECT value FROM json_each(:sessions)) AND EXISTS (
    SELECT 1 FROM overlaps AS o CROSS JOIN json_each(:anchors) AS j
    CROSS JOIN entries AS e ON e.session = o.other AND e.id = j.value
    WHERE o.session = point.session
);

-- name: note_answered
-- Insights go back to a call whose result has come. They start again if a call or a result is given anew.
UPDATE resume_insights SET after_call = min(after_call, ifnull((
    SELECT min(k.rowid) - 1 FROM json_each(:results) AS j CROSS JOIN calls AS k ON k.id = j.value WHERE k.session = :session
), after_call))
WHERE session = :session;
DELETE FROM resume_insights
WHERE session = :session AND EXISTS (
    SELECT 1 FROM calls AS k
    WHERE k.id IN (SELECT value FROM json_each(:calls) UNION SELECT results.id FROM json_each(:results) CROSS JOIN results ON results.id = value)
      AND +k.session = :session
);

-- name: events
INSERT INTO events (id, session, kind, at, detail, unknown, source)
VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET session = excluded.session, kind = excluded.kind, at = excluded.at, detail = excluded.detail,
    unknown = excluded.unknown, source = excluded.source
WHERE (ifnull(excluded.at, 9e18), ifnull(excluded.kind, ''), ifnull(excluded.detail, ''), excluded.session)
    < (ifnull(at, 9e18), ifnull(kind, ''), ifnull(detail, ''), session);

-- name: attachments
-- A record's bounds can move when `forget` blanks the one beside it.
INSERT INTO attachments (message, key, name, media_type, asset, digest, pasted, version, offset, size)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET offset = excluded.offset, size = excluded.size WHERE version = excluded.version;

-- name: assets
INSERT INTO assets (id, version) VALUES (?, ?)
ON CONFLICT DO UPDATE SET version = max(version, excluded.version);

-- name: spills
INSERT INTO spills (id, message) VALUES (?, ?)
ON CONFLICT DO UPDATE SET message = min(message, excluded.message);

-- name: leaf_titles
INSERT INTO leaf_titles (message, title) VALUES (?, ?)
ON CONFLICT DO UPDATE SET title = max(title, excluded.title);

-- name: former_ids
INSERT INTO former_ids (former, id) VALUES (?, ?)
ON CONFLICT DO UPDATE SET id = min(id, excluded.id);

-- name: facts
INSERT INTO facts (kind, key, session, at, revision, data)
VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE
SET session = excluded.session, at = excluded.at, revision = excluded.revision, data = excluded.data
WHERE (excluded.revision, excluded.data) > (revision, data);

-- name: problems
INSERT OR IGNORE INTO problems (version, offset, kind, detail) VALUES (?, ?, ?, ?);

-- name: drop_record_counts
DELETE FROM record_counts WHERE version IN (SELECT value FROM json_each(:versions));

-- name: record_counts
INSERT OR REPLACE INTO record_counts (version, origin, source, tool_version, verdict, kind, records, bytes, session)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?);
