-- name: report
-- The total is worked out apart, as a session can be in several groups. It sorts first.
WITH kept AS MATERIALIZED (SELECT {columns} FROM ({rows}) WHERE {conditions})
SELECT * FROM (
    SELECT {dimensions}, false AS is_overall, {measures} FROM kept AS f {joins} GROUP BY ALL
    UNION ALL BY NAME SELECT true AS is_overall, {measures} FROM kept AS f
)
ORDER BY is_overall DESC, {order}

-- name: columns_since
-- A session with no usage counts where it began, or else at the start of the span.
* REPLACE (greatest(occurred_at, make_timestamp($since::BIGINT)) AS occurred_at)

-- name: rows_requests
SELECT *, occurred_at AS ended_at, false AS is_missing FROM usage
UNION ALL BY NAME SELECT *, started_at AS occurred_at, true AS is_missing FROM sessions_without_usage

-- name: rows_calls
SELECT *, occurred_at AS ended_at FROM tool_calls

-- name: rows_edits
SELECT *, occurred_at AS ended_at FROM file_edits

-- name: rows_messages
SELECT *, occurred_at AS ended_at FROM message_times()

-- name: rows_turns
SELECT * REPLACE (started_at AS ended_at), started_at AS occurred_at FROM turns

-- name: rows_waste
SELECT *, occurred_at AS ended_at FROM waste

-- name: rows_commits
SELECT u.*, u.occurred_at AS ended_at, false AS is_missing, r.ref, r.made_at
FROM usage AS u JOIN request_refs AS r USING (request_id) WHERE r.kind = 'commit'

-- name: rows_pull_requests
SELECT u.*, u.occurred_at AS ended_at, false AS is_missing, coalesce(r.url, r.ref) AS ref, r.made_at
FROM usage AS u JOIN request_refs AS r USING (request_id) WHERE r.kind = 'pull_request'

-- name: rows_skills
-- A use that led to no request, such as /clear, still has a row.
SELECT k.*, k.occurred_at AS ended_at, u.* EXCLUDE (session_id, occurred_at),
       k.session_id IN (SELECT session_id FROM sessions_without_usage) AS is_missing
FROM skill_uses AS k LEFT JOIN request_skills AS r USING (message_id, skill) LEFT JOIN usage AS u USING (request_id)

-- name: rows_subagents
SELECT u.*, u.occurred_at AS ended_at, false AS is_missing, coalesce(s.agent, d.agent) AS agent
FROM usage AS u JOIN sessions AS s USING (session_id)
LEFT JOIN (SELECT child_session_id, min(agent) AS agent FROM delegations GROUP BY ALL) AS d
  ON d.child_session_id = s.session_id
WHERE s.relation = 'subagent'

-- name: only_mcp
mcp_server(tool_name) IS NOT NULL

-- name: only_commands
command IS NOT NULL

-- name: measures_cost
count(DISTINCT f.session_id) AS session_count, count(*) FILTER (NOT is_missing) AS requests,
sum(COLUMNS('^(input|cache_read|cache_write|output)_tokens$'))::BIGINT, round(sum(f.cost_usd), 9) AS cost_usd,
{flags}

-- name: measures_cache
sum(COLUMNS('^(input|cache_read|cache_write)_tokens$'))::BIGINT,
sum(f.cache_read_tokens) / nullif(sum(total_tokens - output_tokens), 0) AS hit_rate,
round(sum(f.cost_usd), 9) AS cost_usd, round(sum(cache_savings_usd), 9) AS saved_usd,
{flags}

-- name: measures_work
count(DISTINCT f.session_id) AS session_count, count(*) AS requests, sum(f.total_tokens)::BIGINT AS total_tokens,
round(sum(f.cost_usd), 9) AS cost_usd, {flags}

-- name: measures_skills
count(DISTINCT f.session_id) AS session_count, count(DISTINCT (f.message_id, f.skill)) AS uses,
count(f.request_id) AS requests, sum(f.total_tokens)::BIGINT AS total_tokens,
if(count(f.request_id) = 0 AND NOT bool_or(is_missing), 0, round(sum(f.cost_usd), 9)) AS cost_usd, {flags}

-- name: measures_turns
count(*) FILTER (f.number > 0) AS prompts, round(sum(f.seconds) / 60)::BIGINT AS minutes,
sum(f.tool_call_count)::BIGINT AS calls, count(*) FILTER (f.was_interrupted) AS interrupted,
count(*) FILTER (f.is_correction) AS corrections, round(sum(f.cost_usd), 9) AS cost_usd,
coalesce(sum(f.unpriced_tokens), 0)::BIGINT AS unpriced_tokens,
count(DISTINCT f.session_id) FILTER (f.is_lower_bound) AS lower_bound_sessions

-- name: measures_waste
count(DISTINCT f.session_id) AS session_count, count(*) AS cases, round(sum(f.cost_usd), 9) AS cost_usd,
count(*) - count(f.cost_usd) AS unpriced_cases

-- name: flags
coalesce(sum(f.unpriced_tokens), 0)::BIGINT AS unpriced_tokens,
count(DISTINCT f.session_id) FILTER (is_lower_bound) AS lower_bound_sessions,
count(DISTINCT f.session_id) FILTER (is_missing) AS missing_usage_sessions,
array_to_string(list_sort(list(DISTINCT f.price_name) FILTER (f.unpriced_tokens > 0)), ', ')
    AS unpriced_models

-- name: measures_tools
count(DISTINCT f.session_id) AS session_count, count(*) AS calls, count(*) FILTER (is_error) AS failures,
count(*) FILTER (is_error) / nullif(count(is_error), 0) AS failure_rate, count(*) FILTER (f.refused) AS refused,
count(*) - count(is_error) AS unknown_outcome

-- name: measures_commands
-- A search that finds nothing, or a call that was refused or stopped, is no failure of the command.
count(DISTINCT f.session_id) AS session_count, count(*) AS calls,
count(*) FILTER (f.failure_kind = 'failure') AS failures,
count(*) FILTER (f.failure_kind = 'failure') / nullif(count(is_error), 0) AS failure_rate,
count(*) FILTER (f.failure_kind = 'no_match') AS no_match, count(*) FILTER (f.failure_kind = 'timeout') AS timeouts,
count(*) FILTER (f.failure_kind IN ('interrupted', 'cancelled')) AS stopped,
count(*) FILTER (f.failure_kind = 'refused') AS refused, count(*) - count(is_error) AS unknown_outcome

-- name: measures_files
count(DISTINCT f.session_id) AS session_count, count(*) AS edits, sum(f.lines_added)::BIGINT AS lines_added,
sum(f.lines_removed)::BIGINT AS lines_removed, count(*) FILTER (NOT confirmed) AS unconfirmed

-- name: measures_activity
count(DISTINCT f.session_id) AS session_count, count(*) AS message_count,
count(*) FILTER (f.author = 'human') AS prompts

-- name: by_day
in_zone(occurred_at, $zone)::DATE AS day

-- name: by_week
date_trunc('week', in_zone(occurred_at, $zone))::DATE AS week

-- name: by_month
-- A month is named for the one in which it starts. One that is too short for the billing day starts on its last.
strftime(
    in_zone(occurred_at, $zone) - to_months((
        day(in_zone(occurred_at, $zone)) < least($billing_day, day(last_day(in_zone(occurred_at, $zone))))
    )::INTEGER),
    '%Y-%m'
) AS month

-- name: by_weekday
strftime(in_zone(occurred_at, $zone), '%a') AS weekday

-- name: order_weekday
strpos('MonTueWedThuFriSatSun', weekday)

-- name: by_hour
hour(in_zone(occurred_at, $zone)) AS hour

-- name: by_project
s.project

-- name: by_branch
s.branch

-- name: by_origin
s.origin

-- name: by_session
s.session_id, s.title

-- name: order_session
session_id

-- name: by_logical_session
root.session_id AS logical_session_id, root.title AS logical_title

-- name: order_logical_session
logical_session_id

-- name: by_host
h.host

-- name: by_tag
t.tag

-- name: by_model
f.model

-- name: by_author
f.author

-- name: by_tool
tool_name AS tool

-- name: by_server
mcp_server(tool_name) AS server

-- name: by_command
-- A failure counts under the program to blame, and under none if that is unknown.
if(f.failure_kind IN ('failure', 'no_match'), f.failed_program, command_name(f.command)) AS command

-- name: by_failure_kind
f.failure_kind

-- name: by_call
f.session_id, f.message_id, f.call_id, f.failure_kind, coalesce(f.command, f.path, f.tool_name) AS detail

-- name: order_call
call_id

-- name: by_turn
f.session_id, f.message_id, f.prompt

-- name: order_turn
message_id

-- name: by_cause
f.cause, waste_advice(f.cause) AS advice

-- name: by_case
f.session_id, f.message_id, f.call_id, f.request_id, f.detail

-- name: order_case
request_id, call_id

-- name: by_commit
f.ref AS commit, in_zone(f.made_at, $zone)::DATE AS made_on

-- name: by_pull_request
f.ref AS pull_request, in_zone(f.made_at, $zone)::DATE AS made_on

-- name: by_skill
f.skill

-- name: by_invoked_by
f.invoked_by

-- name: by_agent
f.agent

-- name: by_command_line
f.command AS command_line

-- name: by_file
coalesce(relative_path, path) AS file

-- name: join_sessions
LEFT JOIN sessions AS s ON s.session_id = f.session_id

-- name: join_logical_session
LEFT JOIN sessions AS member ON member.session_id = f.session_id
LEFT JOIN sessions AS root ON root.session_id = member.logical_session_id

-- name: join_host
LEFT JOIN (SELECT session_id, min(host) AS host FROM session_files GROUP BY ALL) AS h ON h.session_id = f.session_id

-- name: join_tag
LEFT JOIN (
    SELECT DISTINCT member, tag
    FROM (SELECT session_id AS member, unnest(works_for) AS session_id FROM session_tree)
    JOIN session_tags USING (session_id)
) AS t ON t.member = f.session_id

-- name: where_since
epoch_us(ended_at) >= $since

-- name: where_until
epoch_us(occurred_at) <= $until

-- name: where_model
contains(lower(model), lower($model))

-- name: where_caller
message_id IN (SELECT message_id FROM message_times() WHERE contains(lower(model), lower($model)))

-- name: where_author
author = $author

-- name: where_tool
lower(tool_name) = lower($tool)

-- name: where_sessions
session_id IN (SELECT unnest(string_split($sessions, ',')))

-- name: matching_sessions
SELECT group_concat(printf('%016x', s.id)) FROM sessions AS s WHERE TRUE
