-- name: holding
SELECT DISTINCT session FROM entries WHERE id IN (SELECT value FROM json_each(:ids));

-- name: affected
WITH RECURSIVE affected (id) AS (
    SELECT value FROM json_each(:ids)
    UNION SELECT d.session FROM dependents AS d JOIN affected USING (id)
    UNION SELECT s.id FROM sessions AS s JOIN affected ON s.claimed_parent = affected.id
    -- A parent whose total was cancelled, as its continuation's included it, may get that total back.
    UNION SELECT u.session FROM affected JOIN sessions AS s USING (id) JOIN usage AS u ON u.session = s.claimed_parent
    WHERE u.revision > 0 AND NOT u.final AND u.input + u.output = 0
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
