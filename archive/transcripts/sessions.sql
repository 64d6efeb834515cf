-- name: select
-- The columns are the fields of SessionInfo, in their order.
SELECT id AS session_id, native_id, origin, title, project, cwd, branch, agent, parent AS parent_session_id, relation,
       coalesce(root, id) AS logical_session_id, started_at, ended_at,
       messages AS message_count, prompts AS prompt_count
FROM sessions AS s WHERE TRUE

-- name: no_documents
AND s.relation IS NOT 'document'

-- name: no_subagents
-- A subagent whose parent never came is listed, or nothing would lead to it.
AND (s.relation IS NULL OR s.relation NOT IN ('subagent', 'compaction') OR s.root = s.id)

-- name: newest_first
ORDER BY s.ended_at DESC, s.id LIMIT :limit OFFSET :offset

-- name: starting_message
SELECT coalesce(
    (SELECT message FROM calls WHERE id = s.spawned_by),
    (SELECT k.message FROM calls AS k JOIN results AS r USING (id)
     WHERE k.session = s.parent AND r.child = s.id ORDER BY k.at LIMIT 1)
)
FROM sessions AS s WHERE s.id = :session
