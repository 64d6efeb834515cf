-- name: count_unpriced
SELECT count(*) FROM models WHERE priced_by IS NOT ?;

-- name: unpriced
SELECT name FROM models WHERE priced_by IS NOT ?;

-- name: clear
DELETE FROM rates WHERE model = ?;

-- name: add
INSERT INTO rates VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: mark
UPDATE models SET priced_by = ? WHERE name = ?;
