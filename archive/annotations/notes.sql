-- name: with_id
SELECT id FROM notes WHERE id BETWEEN :low AND :high LIMIT 2;

-- name: one
SELECT id, session, message, text, written_by, created_at, updated_at FROM notes WHERE id = :note;

-- name: of_session
SELECT id, session, message, text, written_by, created_at, updated_at FROM notes WHERE session = :session ORDER BY created_at, id;

-- name: all
SELECT id, session, message, text, written_by, created_at, updated_at FROM notes ORDER BY created_at, id;

-- name: add
INSERT INTO notes (id, session, message, text, written_by, created_at, updated_at)
VALUES (:note, :session, :message, :text, :written_by, :now, :now);

-- name: edit
-- A merge tells a note's texts apart by their times, so two never have the same.
UPDATE notes SET text = :text, updated_at = max(:now, updated_at + 1), copy_of = NULL WHERE id = :note;

-- name: remove
DELETE FROM notes WHERE id = :note;
