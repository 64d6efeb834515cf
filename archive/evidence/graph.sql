-- name: runs
-- These run on DuckDB, over the views. A fork is a piece of work of its own, so only subagents are followed.
WITH RECURSIVE links AS MATERIALIZED (
    SELECT parent_session_id AS above, session_id AS below FROM sessions WHERE relation IN ('subagent', 'compaction')
    UNION SELECT session_id, child_session_id FROM delegations WHERE child_session_id IS NOT NULL
    UNION SELECT r.session_id, a.session_id FROM workflow_runs AS r JOIN workflow_agents AS a USING (run_id)
), team (session_id) AS (
    SELECT $session UNION SELECT below FROM links JOIN team ON above = team.session_id
)
SELECT session_id, native_id, parent_session_id, title, agent, cwd, repository, started_at AS occurred_at
FROM team LEFT JOIN sessions USING (session_id) WHERE native_id IS NOT NULL OR session_id = $session
ORDER BY session_id != $session, started_at, session_id;

-- name: dispatches
SELECT * FROM delegations WHERE session_id IN (SELECT unnest($team)) ORDER BY occurred_at, call_id, child_session_id;

-- name: workflows
SELECT r.run_id, r.session_id, r.name, r.status, r.result, r.started_at AS occurred_at,
       list({
           'agent_id': a.agent_id, 'session_id': a.session_id, 'label': a.label, 'state': a.state, 'result': a.result
       } ORDER BY a.started_at, a.agent_id) FILTER (a.agent_id IS NOT NULL) AS attempts
FROM workflow_runs AS r LEFT JOIN workflow_agents AS a USING (run_id)
WHERE r.session_id IN (SELECT unnest($team)) GROUP BY ALL ORDER BY occurred_at, r.run_id;

-- name: references
SELECT r.*, r.first_seen_at AS occurred_at FROM session_refs AS r
WHERE r.session_id IN (SELECT unnest($team)) AND (r.created OR r.kind = 'commit')
ORDER BY occurred_at, r.kind, r.ref, r.repository;

-- name: calls
SELECT session_id, message_id, occurred_at, command, output_preview FROM tool_calls
WHERE session_id IN (SELECT unnest($team)) AND result_message_id IS NOT NULL AND is_error IS NOT true
  AND regexp_matches(command, '\b(bd|commit)\b')
ORDER BY occurred_at, call_id;

-- name: ledger
SELECT data FROM (SELECT repository, data FROM beads_issues UNION ALL SELECT repository, data FROM beads_interactions)
WHERE repository IN (SELECT unnest($folders::VARCHAR[])) ORDER BY data;

-- name: said
-- This and the next run on index.db, where one session's prose can be read without the rest.
SELECT c.id, c.at, p.text
FROM copies AS c JOIN prose AS p USING (doc) JOIN entries AS e ON e.session = c.session AND e.id = c.id
WHERE c.session = :session AND c.current AND c.author = 'assistant'
  AND NOT EXISTS (SELECT 1 FROM side_entries WHERE session = c.session AND id = c.id)
ORDER BY e.position, c.id;

-- name: workflow_owner
SELECT session FROM facts WHERE kind = 'workflow_run' AND key = :run;
