-- name: session
SELECT origin, native_id, title, messages FROM sessions WHERE id = ?;

-- name: children
SELECT id, relation, base, started_at FROM sessions WHERE claimed_parent = ? ORDER BY started_at, id;

-- name: entries
SELECT id FROM entries WHERE session = ?;

-- name: count_messages
SELECT count(*) FROM json_each(?) AS j JOIN copies AS c ON c.id = j.value AND c.current;

-- name: spills
SELECT id, message FROM spills;

-- name: attached
SELECT a.asset, a.message, assets.version FROM attachments AS a LEFT JOIN assets ON assets.id = a.asset
WHERE a.asset NOTNULL;

-- name: titled
SELECT message FROM leaf_titles;

-- name: paths
SELECT v.id, f.path FROM versions AS v JOIN files AS f ON f.id = v.file;

-- name: inseparable
SELECT DISTINCT path FROM file_versions WHERE id IN (SELECT id FROM versions WHERE holds_forgotten) ORDER BY path;

-- name: add_name
INSERT OR REPLACE INTO forgotten_names VALUES (?, ?);

-- name: add_part
INSERT OR REPLACE INTO forgotten_parts VALUES (?, ?);

-- name: add_bequest
INSERT OR IGNORE INTO bequests VALUES (?, ?);

-- name: mark
INSERT OR IGNORE INTO forgotten (session, forgotten_at) VALUES (?, ?);
