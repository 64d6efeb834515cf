-- name: through
SELECT through FROM progress WHERE rules = ?;

-- name: start_over
DELETE FROM findings;
DELETE FROM progress;
INSERT INTO progress VALUES (?, 0);

-- name: last_doc
SELECT ifnull(max(doc), 0) FROM copies;

-- name: copies
SELECT c.doc, c.page, c.slot, iif(c.page ISNULL, (SELECT text FROM prose WHERE doc = c.doc), NULL)
FROM copies AS c WHERE c.doc BETWEEN ? AND ? ORDER BY c.doc;

-- name: add
INSERT OR IGNORE INTO findings VALUES (?, ?, ?);

-- name: advance
UPDATE progress SET through = ?;

-- name: secrets_after
SELECT secret, min(kind) FROM findings WHERE doc > ? GROUP BY secret;

-- name: attach
ATTACH ? AS secrets;

-- name: sessions
-- A fork's file holds its inherited secrets too. A side file of tool output counts as its message.
WITH found AS MATERIALIZED (
    SELECT coalesce(spills.message, c.id) AS message, c.at, f.secret, f.kind
    FROM secrets.findings AS f JOIN copies AS c USING (doc) LEFT JOIN spills ON spills.id = c.id
), holders AS MATERIALIZED (
    SELECT session, id AS message FROM entries WHERE id IN (SELECT message FROM found)
)
SELECT s.id, s.origin, s.project, s.title, s.ended_at, count(DISTINCT found.secret),
       json_group_array(DISTINCT found.kind), json_group_array(DISTINCT found.message ORDER BY found.at)
FROM holders JOIN found USING (message) JOIN sessions AS s ON s.id = holders.session
WHERE TRUE{conditions}
GROUP BY s.id ORDER BY s.ended_at DESC, s.id;
