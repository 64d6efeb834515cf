-- name: affected
WITH RECURSIVE affected (id) AS (
    SELECT value FROM json_each(:ids)
    UNION SELECT session FROM entries WHERE id IN (SELECT value FROM json_each(:ids))
    UNION SELECT d.session FROM dependents AS d JOIN affected USING (id)
    UNION SELECT s.id FROM sessions AS s JOIN affected ON s.claimed_parent = affected.id
)
SELECT id FROM affected;

-- name: read_by
SELECT version, source FROM receipts;

-- name: origins
SELECT origin FROM record_counts WHERE version IN (SELECT value FROM json_each(:ids))
UNION SELECT origin FROM sessions
WHERE id IN (SELECT id FROM mentions WHERE version IN (SELECT value FROM json_each(:ids)));

-- name: mentioned
SELECT id FROM mentions WHERE version IN (SELECT value FROM json_each(:ids));
