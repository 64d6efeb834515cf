-- name: latest
SELECT max(version), definition FROM label_schemas WHERE name = :name;

-- name: add_schema
INSERT INTO label_schemas VALUES (:name, :version, :definition, :now);

-- name: schemas
SELECT name, version, definition FROM label_schemas ORDER BY name, version;

-- name: add_batch
INSERT OR IGNORE INTO label_batches VALUES (:batch, :name, :version, :labeller, :method, :file, :digest, :now);

-- name: add_label
INSERT INTO labels VALUES (:batch, :line, :session, :message, :value);

-- name: batches
SELECT b.*, (SELECT count(*) FROM labels WHERE batch = b.id) FROM label_batches AS b ORDER BY b.imported_at, b.id;

-- name: with_id
SELECT id FROM label_batches WHERE id BETWEEN :low AND :high LIMIT 2;

-- name: remove_labels
DELETE FROM labels WHERE batch = :batch;

-- name: remove_batch
DELETE FROM label_batches WHERE id = :batch;

-- name: labels
SELECT l.*, b.schema_name, b.schema_version, b.labelled_by
FROM labels AS l JOIN label_batches AS b ON b.id = l.batch
WHERE (:session ISNULL OR l.session = :session) AND (:schema ISNULL OR b.schema_name = :schema)
ORDER BY b.imported_at, b.id, l.line;
