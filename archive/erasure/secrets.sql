-- name: docs
SELECT DISTINCT doc FROM findings;

-- name: has_doc
SELECT 1 FROM copies WHERE doc = :doc;

-- name: remove
DELETE FROM findings WHERE doc = :doc;
