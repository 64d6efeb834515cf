-- name: select
SELECT id, native_id, origin, title, project, cwd, branch, agent, parent, relation, root, started_at, ended_at,
       messages, prompts
FROM sessions AS s WHERE TRUE

-- name: no_subagents
-- A subagent whose parent never came is listed, or nothing would lead to it.
AND (s.relation IS NULL OR s.relation NOT IN ('subagent', 'compaction') OR s.root = s.id)

-- name: newest_first
ORDER BY s.ended_at DESC, s.id LIMIT :limit OFFSET :offset
