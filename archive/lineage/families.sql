-- name: family
WITH RECURSIVE family (id) AS (
    SELECT :session UNION SELECT o.other FROM overlaps AS o JOIN family ON o.session = family.id
)
SELECT id FROM family;

-- name: held
SELECT coalesce(at, 0) AS since, id FROM entries WHERE session = :session ORDER BY since, id;

-- name: declared_parent
SELECT CAST(value AS INTEGER) FROM attributes WHERE session = :session AND name = 'parent';

-- name: copies_anchors
-- Each `_anchors` query gives a row, the entry whose owner should have it, and the session that has it now.
SELECT doc, id, session FROM copies WHERE session IN (SELECT value FROM json_each(:sessions));

-- name: move_copies
UPDATE copies SET session = ? WHERE doc = ?;

-- name: calls_anchors
SELECT rowid, message, session FROM calls WHERE session IN (SELECT value FROM json_each(:sessions));

-- name: move_calls
UPDATE calls SET session = ? WHERE rowid = ?;

-- name: usage_anchors
SELECT rowid, anchor, session FROM usage WHERE session IN (SELECT value FROM json_each(:sessions));

-- name: move_usage
UPDATE usage SET session = ? WHERE rowid = ?;

-- name: events_anchors
SELECT rowid, id, session FROM events WHERE session IN (SELECT value FROM json_each(:sessions));

-- name: move_events
UPDATE events SET session = ? WHERE rowid = ?;

-- name: links
SELECT s.id, s.claimed_parent, EXISTS (SELECT 1 FROM sessions WHERE id = s.claimed_parent) AS is_archived,
       s.parent, s.root
FROM sessions AS s WHERE s.claimed_parent IS NOT NULL;

-- name: link
UPDATE sessions SET parent = :parent, root = :root WHERE id = :session;
