-- name: drop
DELETE FROM resume_points WHERE session = :session;
DELETE FROM resume_entries WHERE session = :session;
DELETE FROM resume_insights WHERE session = :session;

-- name: is_one_log
-- Its positions run from 0 with no repeat, and nothing else says where its main path starts or ends.
SELECT count(*) = max(position) + 1 AND 2 * sum(position) = count(*) * max(position) AND NOT max(depth != 0)
       AND NOT EXISTS (SELECT 1 FROM attributes WHERE session = :session AND name IN ('leaf', 'base'))
FROM entries WHERE session = :session;

-- name: odd_links
-- The parents that are missing, or that come after their child.
SELECT DISTINCT e.parent, p.id ISNULL
FROM entries AS e LEFT JOIN entries AS p ON p.session = e.session AND p.id = e.parent
WHERE e.session = :session AND e.parent != 0 AND e.parent IS NOT e.previous AND (p.id ISNULL OR p.position >= e.position);

-- name: open_end
SELECT id, parent, previous, position, at, glued, depth FROM entries
WHERE session = :session AND position >= (SELECT max(position) FROM entries WHERE session = :session AND NOT glued)
ORDER BY position;

-- name: messages_in_order
SELECT id FROM entries AS e WHERE session = :session AND EXISTS (SELECT 1 FROM copies WHERE id = e.id) ORDER BY position;

-- name: appended_messages
SELECT e.id FROM resume_entries AS r CROSS JOIN entries AS e USING (session, id)
WHERE r.session = :session AND EXISTS (SELECT 1 FROM copies WHERE id = e.id) ORDER BY e.position;

-- name: appended
SELECT e.id, e.parent, e.previous, e.position, e.at, e.glued, e.depth
FROM resume_entries AS r CROSS JOIN entries AS e USING (session, id) WHERE r.session = :session ORDER BY e.position;

-- name: outer_parents
SELECT j.value, (
    SELECT EXISTS (SELECT 1 FROM side_entries WHERE session = :session AND id = j.value)
    FROM entries WHERE session = :session AND id = j.value
)
FROM json_each(:parents) AS j;

-- name: has_titled_message
SELECT 1 FROM resume_entries AS r CROSS JOIN leaf_titles AS t ON t.message = r.id WHERE r.session = :session;

-- name: is_shared
SELECT 1 FROM json_each(:others) AS other CROSS JOIN json_each(:entries) AS entry
CROSS JOIN entries AS e ON e.session = other.value AND e.id = entry.value;

-- name: store
INSERT OR REPLACE INTO resume_points (session, entries, last_doc, state, message_order)
VALUES (:session, :entries, (SELECT max(doc) FROM copies), :state, :order);
DELETE FROM resume_entries WHERE session = :session;

-- name: state
SELECT state FROM resume_points WHERE session = :session;

-- name: order
SELECT message_order FROM resume_points WHERE session = :session;

-- name: current_order
SELECT message_order FROM resume_points
WHERE session = :session AND NOT EXISTS (SELECT 1 FROM resume_entries WHERE session = :session);

-- name: sessions
SELECT session FROM resume_points;
