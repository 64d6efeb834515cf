-- name: replaced
SELECT kind, item, written_at, owner FROM replaced_texts;

-- name: clear_replaced
DELETE FROM replaced_texts;

-- name: add_replaced
INSERT INTO replaced_texts (kind, item, written_at, owner) VALUES (:kind, :item, :written_at, :owner);

-- name: notes
SELECT id, session, message, text, written_by, created_at, updated_at, copy_of FROM notes;

-- name: remove_note
DELETE FROM notes WHERE id = :id;

-- name: add_note
INSERT OR REPLACE INTO notes (id, session, message, text, written_by, created_at, updated_at, copy_of)
VALUES (:id, :session, :message, :text, :written_by, :created_at, :updated_at, :copy_of);
