-- Each run of a Claude Code Workflow, under the session that started it. Its usage is in its agents' sessions.
CREATE OR REPLACE VIEW workflow_runs AS
SELECT f.key AS run_id, public_id(f.session) AS session_id, f.data ->> 'workflowName' AS name,
       f.data ->> 'status' AS status, f.data ->> 'summary' AS summary, make_timestamp(f.at) AS started_at,
       try_cast(f.data ->> 'durationMs' AS DOUBLE) / 1000 AS seconds, f.data ->> 'defaultModel' AS model,
       try_cast(f.data ->> 'agentCount' AS BIGINT) AS agent_count, f.data ->> 'result' AS result, f.data::JSON AS data
FROM tk_index.facts AS f WHERE f.kind = 'workflow_run';

-- Each attempt by an agent of a Workflow run. Retries share a `step_key`. `session_id` is the agent's own
-- transcript, and NULL where the archive lacks it.
CREATE OR REPLACE VIEW workflow_agents AS
SELECT coalesce(step.data, journal.data) ->> 'runId' AS run_id,
       coalesce(step.data, journal.data) ->> 'agentId' AS agent_id,
       public_id(s.id) AS session_id, step.data ->> 'label' AS label, step.data ->> 'phaseTitle' AS phase,
       step.data ->> 'model' AS model,
       coalesce(step.data ->> 'state', replace(journal.data ->> 'type', 'result', 'done')) AS state,
       try_cast(step.data ->> 'attempt' AS BIGINT) AS attempt, journal.data ->> 'key' AS step_key,
       make_timestamp(coalesce(step.at, s.started_at)) AS started_at,
       try_cast(step.data ->> 'durationMs' AS DOUBLE) / 1000 AS seconds,
       coalesce(journal.data ->> 'result', step.data ->> 'resultPreview') AS result
FROM (FROM tk_index.facts WHERE kind = 'workflow_agent') AS step
FULL JOIN (FROM tk_index.facts WHERE kind = 'workflow_journal') AS journal ON journal.key = step.key
LEFT JOIN tk_index.sessions AS s ON s.id = coalesce(step.session, journal.session);

-- Each Beads issue as it last stood, by repository folder. A deleted one has the status `tombstone`.
-- `closed_by_session_id` is the Claude Code session that closed it, where the archive has that session.
CREATE OR REPLACE VIEW beads_issues AS
SELECT f.data ->> 'repository' AS repository, f.data ->> 'id' AS issue_id, f.data ->> 'title' AS title,
       f.data ->> 'status' AS status, try_cast(f.data ->> 'priority' AS BIGINT) AS priority,
       f.data ->> 'issue_type' AS issue_type, f.data ->> 'assignee' AS assignee, f.data ->> 'description' AS description,
       make_timestamp(f.at) AS created_at, make_timestamp((f.data ->> '$.times.updated_at')::BIGINT) AS updated_at,
       make_timestamp((f.data ->> '$.times.closed_at')::BIGINT) AS closed_at, f.data ->> 'close_reason' AS close_reason,
       public_id(s.id) AS closed_by_session_id, f.data ->> '$.labels[*]' AS labels,
       f.data ->> '$.dependencies[*].depends_on_id' AS depends_on, f.data::JSON AS data
FROM (FROM tk_index.facts WHERE kind = 'beads_issue') AS f
LEFT JOIN (SELECT native_id, min(id) AS id FROM tk_index.sessions WHERE origin = 'claude-code' GROUP BY native_id) AS s
  ON s.native_id = (f.data ->> 'closed_by_session');

-- Each entry of a Beads interaction log once, such as a change of a field or a call to a model.
CREATE OR REPLACE VIEW beads_interactions AS
SELECT f.data ->> 'repository' AS repository, f.data ->> 'id' AS interaction_id, f.data ->> 'issue_id' AS issue_id,
       f.data ->> 'kind' AS kind, f.data ->> 'actor' AS actor, make_timestamp(f.at) AS occurred_at,
       f.data ->> '$.extra.field' AS field, f.data ->> '$.extra.old_value' AS old_value,
       f.data ->> '$.extra.new_value' AS new_value, coalesce(f.data ->> 'reason', f.data ->> '$.extra.reason') AS reason,
       f.data ->> 'model' AS model, f.data ->> 'tool_name' AS tool_name,
       try_cast(f.data ->> 'exit_code' AS BIGINT) AS exit_code, f.data::JSON AS data
FROM tk_index.facts AS f WHERE f.kind = 'beads_interaction';
