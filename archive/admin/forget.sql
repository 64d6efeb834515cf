-- name: session
SELECT origin, native_id, title, messages FROM sessions WHERE id = :session;

-- name: children
SELECT id, relation, base, started_at FROM sessions WHERE claimed_parent = :session ORDER BY started_at, id;

-- name: documents
SELECT id, origin, native_id FROM sessions WHERE relation = 'document';

-- name: entries
SELECT id FROM entries WHERE session = :session;

-- name: count_messages
SELECT count(*) FROM json_each(:entries) AS j JOIN copies AS c ON c.id = j.value AND c.current;

-- name: spills
SELECT id, message FROM spills;

-- name: attached
SELECT asset, message FROM attachments WHERE asset NOTNULL;

-- name: parents
SELECT claimed_parent FROM sessions WHERE id IN (SELECT value FROM json_each(:sessions)) AND claimed_parent NOTNULL;

-- name: former_ids
SELECT former FROM former_ids WHERE id IN (SELECT value FROM json_each(:sessions));

-- name: own_titles
SELECT title FROM sessions WHERE id IN (SELECT value FROM json_each(:sessions)) AND title NOTNULL
EXCEPT SELECT title FROM sessions WHERE id NOT IN (SELECT value FROM json_each(:sessions));

-- name: mentioning
SELECT DISTINCT s.id FROM words JOIN copies AS c ON c.doc = words.rowid JOIN sessions AS s ON s.id = c.session
WHERE words MATCH :query;

-- name: paths
SELECT v.id, f.path FROM versions AS v JOIN files AS f ON f.id = v.file;

-- name: inseparable
SELECT DISTINCT path FROM file_versions WHERE id IN (SELECT id FROM versions WHERE holds_forgotten) ORDER BY path;

-- name: add_name
INSERT OR REPLACE INTO forgotten_names VALUES (:session, :name);
