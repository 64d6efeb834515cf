-- name: with_id
SELECT id FROM notes WHERE id BETWEEN :low AND :high LIMIT 2;

-- name: one
SELECT * FROM notes WHERE id = ?;

-- name: of_session
SELECT * FROM notes WHERE session = ? ORDER BY created_at, id;

-- name: all
SELECT * FROM notes ORDER BY created_at, id;

-- name: add
INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: edit
UPDATE notes SET text = ?, updated_at = ? WHERE id = ?;

-- name: remove
DELETE FROM notes WHERE id = ?;
