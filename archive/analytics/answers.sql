-- name: profile
SELECT * FROM session_profiles WHERE session_id = $session

-- name: tree
SELECT s.session_id, s.parent_session_id, s.relation, s.agent, s.origin, s.title, s.started_at, s.message_count,
       c.cost_usd, c.unpriced_tokens, c.usage_status, c.inclusive_cost_usd, c.inclusive_unpriced_tokens,
       c.inclusive_usage_status
FROM sessions AS s JOIN session_costs AS c USING (session_id)
WHERE s.logical_session_id = (SELECT logical_session_id FROM sessions WHERE session_id = $session)
ORDER BY s.started_at, s.session_id

-- name: blame
WITH wanted AS (
    SELECT unnest([$whole, $real]) AS place
    -- The same file in the main checkout, if the path is in a worktree.
    UNION SELECT replace(repository, '\', '/') || $whole[length(worktree) + 1:] FROM sessions
    WHERE starts_with($whole || '/', replace(worktree, '\', '/') || '/')
),
matched AS (
    SELECT e.*, replace(e.path, '\', '/') || '/' AS written,
           EXISTS (FROM wanted WHERE starts_with(e.repository_path || '/', rtrim(place, '/') || '/')
                                  OR starts_with(replace(e.path, '\', '/') || '/', rtrim(place, '/') || '/'))
           -- The same project, checked out elsewhere or on another machine.
           OR ends_with($whole, '/' || e.project || '/' || e.relative_path) AS is_exact
    FROM file_edits AS e
)
SELECT e.session_id, s.origin, s.title, s.project, s.branch, coalesce(e.relative_path, e.path) AS file,
       count(*) AS edits, sum(e.lines_added)::BIGINT AS lines_added, sum(e.lines_removed)::BIGINT AS lines_removed,
       min(e.occurred_at) AS first_edit_at, max(e.occurred_at) AS last_edit_at,
       first(e.message_id ORDER BY e.occurred_at DESC, e.message_id) AS last_message_id
FROM matched AS e JOIN sessions AS s USING (session_id)
WHERE e.is_exact
   OR contains('/' || e.written, $tail::VARCHAR || '/') AND NOT EXISTS (FROM matched WHERE is_exact)
GROUP BY ALL ORDER BY last_edit_at DESC, e.session_id, file

-- name: resumable
SELECT parent, relation IN ('subagent', 'compaction') FROM sessions WHERE id = :session
