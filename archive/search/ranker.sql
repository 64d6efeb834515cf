-- name: small_caches
-- A search reads most pages once. Using the same memory again is quicker than getting more from the system.
PRAGMA cache_size = -640; PRAGMA search.cache_size = -640;

-- name: session
SELECT native_id, origin, title, project FROM sessions WHERE id = :session;

-- name: bodies
SELECT d.doc, d.page, d.slot, CAST(p.text AS BLOB), d.author ISNULL
FROM copies AS d LEFT JOIN prose AS p USING (doc)
WHERE d.doc IN (SELECT value FROM json_each(:docs)) ORDER BY d.doc;

-- name: outcomes
-- Of the tool calls that a message makes or answers. One failure among them makes it a failure.
WITH shown AS MATERIALIZED (
    SELECT d.doc, d.session, coalesce((SELECT message FROM spills WHERE id = d.id), d.id) AS message
    FROM copies AS d WHERE d.doc IN (SELECT value FROM json_each(:docs)) AND d.page NOTNULL
), answered AS MATERIALIZED (
    SELECT k.message AS asked_in, r.message AS answered_in, r.is_error
    FROM calls AS k CROSS JOIN results AS r USING (id)
    WHERE k.session IN (SELECT session FROM shown) AND r.is_error NOTNULL
        AND (k.message IN (SELECT message FROM shown) OR r.message IN (SELECT message FROM shown))
)
SELECT doc, iif(max(is_error), 'failed', 'succeeded')
FROM shown JOIN answered ON message IN (asked_in, answered_in) GROUP BY doc;
