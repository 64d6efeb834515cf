-- name: small_cache
-- The stage reads most pages once, a session at a time.
PRAGMA cache_size = -6144;

-- name: pending
FROM sessions AS s LEFT JOIN insight_receipts AS r ON r.session = s.id
WHERE s.input_hash NOTNULL AND (r.input_hash IS NOT s.input_hash OR r.version IS NOT :version)
  AND s.id NOT IN (SELECT value FROM json_each(:skip))

-- name: count_pending
SELECT count(*) {pending};

-- name: list_pending
-- In the order of storage, so that sessions which share a page find it unpacked.
SELECT s.id, s.input_hash, s.messages, s.cwd, s.worktree, EXISTS (SELECT 1 FROM calls WHERE session = s.id) {pending}
ORDER BY (SELECT min(doc) FROM copies WHERE session = s.id);

-- name: receipt
INSERT OR REPLACE INTO insight_receipts (session, input_hash, version) VALUES (:session, :input_hash, :version);
