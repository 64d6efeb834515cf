-- name: load
-- Lineage must have caught up, or it has yet to see whether what came is a plain append.
SELECT i.after_call, i.state FROM resume_insights AS i JOIN resume_points USING (session)
WHERE session = :session AND NOT EXISTS (SELECT 1 FROM resume_entries WHERE session = :session);

-- name: ends
SELECT (SELECT ifnull(max(doc), 0) FROM copies), (SELECT ifnull(max(rowid), 0) FROM calls)
FROM resume_points
WHERE session = :session AND NOT EXISTS (SELECT 1 FROM resume_entries WHERE session = :session);

-- name: save
INSERT OR REPLACE INTO resume_insights (session, after_call, state) VALUES (:session, :after_call, :state);
