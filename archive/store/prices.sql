-- name: set
INSERT OR REPLACE INTO prices VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: unset
DELETE FROM prices WHERE model = ?;

-- name: list
SELECT * FROM prices ORDER BY model, since;
