-- name: edits
SELECT kind, key, edited_at FROM edits ORDER BY id;

-- name: clear_edits
DELETE FROM edits;

-- name: add_edit
INSERT INTO edits (kind, key, owner, edited_at) VALUES (:kind, :key, :owner, :at);

-- name: members
SELECT collection, session, message, coalesce(first_position, position) AS first_position FROM collection_members;

-- name: placed_members
SELECT collection, position, session, message, coalesce(first_position, position) AS first_position FROM collection_members;

-- name: remove_member
DELETE FROM collection_members WHERE collection = :collection AND position = :position;

-- name: add_member
INSERT INTO collection_members (collection, position, session, message, first_position)
VALUES (:collection, :position, :session, :message, nullif(:first_position, :position));

-- name: label_schemas
SELECT name, version, definition, added_at FROM label_schemas ORDER BY name, version;

-- name: clear_label_schemas
DELETE FROM label_schemas;

-- name: add_label_schema
INSERT INTO label_schemas (name, version, definition, added_at) VALUES (:name, :version, :definition, :at);

-- name: batch_schemas
SELECT id, schema_name, schema_version FROM label_batches;

-- name: renumber_batch
UPDATE label_batches SET schema_version = :version WHERE id = :batch;
