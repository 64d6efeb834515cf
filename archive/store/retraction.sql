-- name: with_relatives
WITH RECURSIVE closed (id) AS (
    SELECT value FROM json_each(:ids)
    UNION SELECT o.other FROM overlaps AS o JOIN closed ON o.session = closed.id
)
SELECT id FROM closed;

-- name: mentioning
SELECT version FROM mentions WHERE id IN (SELECT value FROM json_each(:ids));

-- name: sessions
SELECT id FROM sessions WHERE id IN (SELECT value FROM json_each(:ids))
UNION SELECT session FROM copies WHERE session IN (SELECT value FROM json_each(:ids));

-- name: docs
SELECT doc FROM copies WHERE session IN (SELECT value FROM json_each(:ids));

-- name: slots
SELECT page, slot FROM copies WHERE session IN (SELECT value FROM json_each(:ids)) AND page NOTNULL;

-- name: delete
-- These rows name no session, and are found through those that do.
CREATE TEMP TABLE going AS SELECT value AS id FROM json_each(:ids);
CREATE TEMP TABLE going_copies AS SELECT doc, id FROM copies WHERE session IN going;
CREATE TEMP TABLE going_results AS SELECT id FROM results WHERE message IN (SELECT id FROM going_copies);
CREATE TEMP TABLE going_models AS
SELECT DISTINCT model, ifnull(provider, ''), ifnull(tier, '') FROM usage WHERE session IN going;
CREATE TEMP TABLE read_again AS SELECT value AS version FROM json_each(:versions);
DELETE FROM prose WHERE doc IN (SELECT doc FROM going_copies);
DELETE FROM children WHERE call IN going_results;
DELETE FROM results WHERE id IN going_results;
DELETE FROM attachments WHERE message IN (SELECT id FROM going_copies);
DELETE FROM spills WHERE message IN (SELECT id FROM going_copies);
DELETE FROM edits WHERE call IN (SELECT id FROM calls WHERE session IN going);
DELETE FROM parsed_commands WHERE call IN (SELECT id FROM calls WHERE session IN going);
DELETE FROM failures WHERE call IN (SELECT id FROM calls WHERE session IN going);
-- It notes calls by numbers that may be given out again.
DELETE FROM resume_insights;
DELETE FROM sessions WHERE id IN going;
DELETE FROM assets WHERE id IN going;
DELETE FROM leaf_titles WHERE message IN going;
DELETE FROM former_ids WHERE former IN going OR id IN going OR id IN (SELECT id FROM going_copies);
DELETE FROM mentions WHERE version IN read_again;
DELETE FROM receipts WHERE version IN read_again;
DELETE FROM record_counts WHERE version IN read_again;
DELETE FROM problems WHERE version IN read_again;
UPDATE sessions SET changes = changes + 1
WHERE claimed_parent IN going
   OR id IN (SELECT session FROM attributes WHERE name = 'cwd_of' AND CAST(value AS INTEGER) IN going);

-- name: tables_of_sessions
SELECT t.name FROM sqlite_schema AS t JOIN pragma_table_info(t.name) AS c WHERE t.type = 'table' AND c.name = 'session';

-- name: delete_of_sessions
DELETE FROM "{table}" WHERE session IN going;

-- name: facts_of_no_session
SELECT kind, key FROM facts WHERE session ISNULL;

-- name: delete_fact
DELETE FROM facts WHERE kind = ? AND key = ?;

-- name: delete_unused_prices
DELETE FROM models WHERE (name, provider, tier) IN going_models AND NOT EXISTS (
    SELECT 1 FROM usage AS u
    WHERE u.model = models.name AND ifnull(u.provider, '') = models.provider AND ifnull(u.tier, '') = models.tier
);
DELETE FROM rates WHERE (model, provider, tier) NOT IN (SELECT name, provider, tier FROM models);

-- name: take_page
DELETE FROM pages WHERE id = :page RETURNING data;

-- name: put_page
INSERT INTO pages (id, data) VALUES (:page, :data);
