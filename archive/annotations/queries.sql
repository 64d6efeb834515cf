-- name: save
INSERT OR IGNORE INTO queries VALUES (:query, :kind, :text, :filters);

-- name: name
INSERT OR REPLACE INTO query_names VALUES (:name, :query, :now);

-- name: named
SELECT n.name, q.* FROM query_names AS n JOIN queries AS q ON q.id = n.query WHERE n.name = :name;

-- name: saved
SELECT n.name, q.* FROM query_names AS n JOIN queries AS q ON q.id = n.query ORDER BY n.name;

-- name: with_id
SELECT id FROM queries WHERE id BETWEEN :low AND :high LIMIT 2;

-- name: one
SELECT (SELECT min(name) FROM query_names WHERE query = q.id), q.* FROM queries AS q WHERE q.id = :query;

-- name: unname
DELETE FROM query_names WHERE name = :name;

-- name: drop_if_unused
DELETE FROM queries
WHERE id = :id AND NOT EXISTS (SELECT 1 FROM query_names WHERE query = :id UNION SELECT 1 FROM collections WHERE query = :id);

-- name: collection
SELECT 1 FROM collections WHERE name = :name;

-- name: collections
SELECT c.*, (SELECT count(*) FROM collection_members WHERE collection = c.name) FROM collections AS c ORDER BY c.name;

-- name: begin_collection
INSERT OR REPLACE INTO collections VALUES (:name, :query, :now);

-- name: drop_collection
DELETE FROM collections WHERE name = :name;

-- name: members
SELECT session, message, position FROM collection_members WHERE collection = :name ORDER BY position;

-- name: add_member
INSERT INTO collection_members (collection, position, session, message) VALUES (:name, :position, :session, :message);

-- name: remove_member
DELETE FROM collection_members WHERE collection = :name AND session = :session;

-- name: empty
DELETE FROM collection_members WHERE collection = :name;

-- name: sessions
-- This and the rest run on index.db.
SELECT id FROM sessions;

-- name: titles
SELECT id, title FROM sessions;

-- name: message
SELECT DISTINCT id FROM copies WHERE id BETWEEN :low AND :high LIMIT 2;
