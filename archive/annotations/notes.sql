-- name: with_id
SELECT id FROM notes WHERE id BETWEEN :low AND :high LIMIT 2;

-- name: one
SELECT * FROM notes WHERE id = :note;

-- name: of_session
SELECT * FROM notes WHERE session = :session ORDER BY created_at, id;

-- name: all
SELECT * FROM notes ORDER BY created_at, id;

-- name: add
INSERT INTO notes VALUES (:note, :session, :message, :text, :written_by, :now, :now);

-- name: edit
UPDATE notes SET text = :text, updated_at = :now WHERE id = :note;

-- name: remove
DELETE FROM notes WHERE id = :note;
