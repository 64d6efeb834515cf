-- name: copies
SELECT c.id, c.session, c.role, c.author, c.model, c.at, c.page, c.slot, p.text
FROM json_each(:messages) AS j JOIN copies AS c ON c.id = j.value AND c.current LEFT JOIN prose AS p USING (doc)
ORDER BY c.doc;

-- name: outcome
SELECT r.is_error, r.exit_code, r.refused,
       coalesce((SELECT id FROM sessions WHERE id = r.child), (SELECT min(id) FROM sessions WHERE spawned_by = :call))
FROM (SELECT 1) LEFT JOIN results AS r ON r.id = :call;

-- name: has_bytes
SELECT 1 FROM attachments
WHERE message = :message AND key = :key AND (digest NOTNULL OR asset IN (SELECT id FROM assets));

-- name: spill
SELECT page, slot FROM copies WHERE id = :spill AND current;
