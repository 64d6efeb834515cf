-- name: new_failures
-- The session's failed calls whose verdict is missing or stale, in the order in which their outputs are stored.
SELECT k.id, printf('%s/%d/%d/%d', :version, k.richness, r.richness, r.exit_code) AS new_basis, s.origin, k.command,
       r.exit_code, r.refused, r.preview, c.page, c.slot
FROM sessions AS s
CROSS JOIN calls AS k ON k.session = s.id
CROSS JOIN results AS r INDEXED BY failed_results ON r.id = k.id AND r.is_error
JOIN copies AS c ON c.doc = (SELECT doc FROM copies WHERE id = r.message AND richness = r.richness ORDER BY hash DESC)
WHERE s.id = :session AND k.rowid > :after_call AND new_basis IS NOT (SELECT basis FROM failures WHERE call = k.id)
ORDER BY c.doc;

-- name: add
INSERT OR REPLACE INTO failures (call, basis, kind, culprit) VALUES (:call, :basis, :kind, :culprit);
