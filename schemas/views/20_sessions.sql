CREATE OR REPLACE MACRO in_zone(moment, zone) AS timezone(zone, make_timestamptz(epoch_us(moment)));
CREATE OR REPLACE MACRO local_time(moment) AS in_zone(moment, getvariable('user_timezone'));

-- The rows of `messages` without their text, which is slow to read.
CREATE OR REPLACE MACRO message_times() AS TABLE
SELECT public_id(c.session) AS session_id, public_id(c.id) AS message_id, make_timestamp(c.at) AS occurred_at,
       c.author, c.model
FROM tk_index.copies AS c WHERE c.current = 1 AND c.author IS NOT NULL AND c.role != 'document';

-- Sessions in which a model answered but the source gives no token counts, as in most chat exports.
CREATE OR REPLACE VIEW sessions_without_usage AS
SELECT public_id(s.id) AS session_id, make_timestamp(s.started_at) AS started_at,
       make_timestamp(s.ended_at) AS ended_at, p.model
FROM tk_index.sessions AS s LEFT JOIN tk_index.profiles AS p ON p.session = s.id
WHERE coalesce(p.assistant > 0, s.messages > s.prompts) AND s.id NOT IN (SELECT session FROM tk_index.usage);

-- Each session's place in its tree. `thread_id` is the root or the fork that it continues or works for.
-- `works_for` lists the session itself and those above it that it is a subagent of.
CREATE OR REPLACE VIEW session_tree AS
WITH RECURSIVE known AS MATERIALIZED (
    SELECT id, parent, relation FROM tk_index.sessions WHERE relation IS DISTINCT FROM 'document'
),
walk AS (
    SELECT id, id AS root, id AS thread, 0 AS depth, [public_id(id)] AS works_for
    FROM known WHERE parent IS NULL OR parent NOT IN (SELECT id FROM known)
    UNION ALL
    SELECT k.id, w.root, if(k.relation = 'fork', k.id, w.thread), w.depth + 1,
           [public_id(k.id)] || if(k.relation IN ('subagent', 'compaction'), w.works_for, [])
    FROM walk AS w JOIN known AS k ON k.parent = w.id
)
SELECT public_id(id) AS session_id, public_id(root) AS logical_session_id, public_id(thread) AS thread_id, depth,
       works_for
FROM walk;

-- Each session's own cost, and with its subagents at any depth (`inclusive_`). A fork pays only for what it added.
-- `usage_status` is `complete`, `lower_bound` or `missing`, and NULL where no model answered.
CREATE OR REPLACE VIEW session_costs AS
WITH own AS (
    SELECT t.session_id, t.works_for, coalesce(u.requests, 0) AS requests, u.* EXCLUDE (session_id, requests, partial),
           CASE WHEN m.session_id IS NOT NULL THEN 'missing' WHEN u.partial THEN 'lower_bound'
                WHEN NOT u.partial THEN 'complete' END AS usage_status
    FROM session_tree AS t LEFT JOIN sessions_without_usage AS m ON m.session_id = t.session_id
    LEFT JOIN (
        SELECT session_id, count(*) AS requests, bool_or(is_lower_bound) AS partial,
               sum(COLUMNS('^(input|cache_read|cache_write|output|total|unpriced)_tokens$'))::BIGINT,
               round(sum(cost_usd), 9) AS cost_usd
        FROM usage GROUP BY session_id
    ) AS u ON u.session_id = t.session_id
)
SELECT * EXCLUDE (works_for) FROM own JOIN (
    SELECT payer AS session_id, round(sum(cost_usd), 9) AS inclusive_cost_usd,
           sum(unpriced_tokens)::BIGINT AS inclusive_unpriced_tokens,
           CASE WHEN bool_or(usage_status = 'missing') THEN if(sum(requests) > 0, 'lower_bound', 'missing')
                WHEN bool_or(usage_status = 'lower_bound') THEN 'lower_bound'
                WHEN bool_or(usage_status = 'complete') THEN 'complete' END AS inclusive_usage_status,
           count(*) - 1 AS subagent_count
    FROM (SELECT unnest(works_for) AS payer, * FROM own) GROUP BY payer
) USING (session_id);

-- One row for each session, over the messages that it owns. `active_seconds` leaves out pauses of more than five
-- minutes, and `latency_seconds` is the median wait from a prompt to the first reply. `suggested_tags` and `summary`
-- are heuristic, and your corrections win over them.
CREATE OR REPLACE VIEW session_profiles AS
SELECT s.session_id, s.origin, s.title, s.project, s.branch, s.relation, s.parent_session_id, s.logical_session_id,
       s.started_at, s.ended_at, (epoch_us(s.ended_at) - epoch_us(s.started_at)) / 1e6 AS duration_seconds,
       p.active / 1e6 AS active_seconds, p.latency / 1e6 AS latency_seconds, p.human AS human_messages,
       p.assistant AS assistant_messages, p.tool AS tool_messages, p.injected AS injected_messages,
       coalesce(k.made, 0) AS tool_call_count, coalesce(k.failed, 0) AS failed_call_count, p.model AS dominant_model,
       c.* EXCLUDE (session_id), coalesce(own.tags, []) AS tags, coalesce(suggested.tags, []) AS suggested_tags,
       coalesce(corrected.value, p.summary) AS summary, corrected.value IS NOT NULL AS summary_is_yours
FROM sessions AS s
JOIN session_costs AS c ON c.session_id = s.session_id
LEFT JOIN tk_index.profiles AS p ON public_id(p.session) = s.session_id
LEFT JOIN (
    SELECT session, count(*) AS made, count(r.id) AS failed
    FROM tk_index.calls LEFT JOIN (SELECT id FROM tk_index.results WHERE is_error = 1) AS r USING (id) GROUP BY session
) AS k ON public_id(k.session) = s.session_id
LEFT JOIN (SELECT session_id, list(tag ORDER BY tag) AS tags FROM session_tags GROUP BY ALL) AS own
  ON own.session_id = s.session_id
LEFT JOIN (
    SELECT session_id, list(tag ORDER BY tag) AS tags FROM (
        SELECT public_id(session) AS session_id, tag FROM tk_index.suggested_tags
        EXCEPT SELECT session_id, tag FROM session_tags
        EXCEPT SELECT session_id, value FROM session_corrections WHERE kind = 'reject_tag'
    ) GROUP BY ALL
) AS suggested ON suggested.session_id = s.session_id
LEFT JOIN session_corrections AS corrected
  ON corrected.session_id = s.session_id AND corrected.kind = 'summary';

-- Totals for each group of sessions. `member` names a table of (id, session_id).
CREATE OR REPLACE MACRO sessions_grouped(member) AS TABLE
SELECT g.id, count(*) AS physical_sessions, count(DISTINCT s.logical_session_id) AS logical_session_count,
       min(s.started_at) AS started_at, max(s.ended_at) AS ended_at, sum(s.message_count)::BIGINT AS message_count,
       sum(s.prompt_count)::BIGINT AS prompt_count, sum(c.total_tokens)::BIGINT AS total_tokens,
       round(sum(c.cost_usd), 9) AS cost_usd, coalesce(sum(c.unpriced_tokens), 0)::BIGINT AS unpriced_tokens,
       count(*) FILTER (c.usage_status = 'lower_bound') AS lower_bound_sessions,
       count(*) FILTER (c.usage_status = 'missing') AS missing_usage_sessions
FROM query_table(member) AS g JOIN sessions AS s USING (session_id) JOIN session_costs AS c USING (session_id)
GROUP BY g.id;

-- One line of conversation: a root or a fork, with the sessions that resume it and their subagents.
CREATE OR REPLACE VIEW threads AS
WITH member AS (SELECT thread_id AS id, session_id FROM session_tree)
SELECT g.id AS thread_id, s.logical_session_id, s.origin, s.title, s.project, g.* EXCLUDE (id, logical_session_count)
FROM sessions_grouped('member') AS g JOIN sessions AS s ON s.session_id = g.id;

-- One piece of work: a root session with all its forks, resumes and subagents.
CREATE OR REPLACE VIEW logical_sessions AS
WITH member AS (SELECT logical_session_id AS id, session_id FROM sessions)
SELECT g.id AS logical_session_id, s.origin, s.title, s.project, g.* EXCLUDE (id, logical_session_count)
FROM sessions_grouped('member') AS g JOIN sessions AS s ON s.session_id = g.id;

-- Totals for each of your tags, with the tagged sessions' subagents. A session with two tags counts under both.
CREATE OR REPLACE VIEW tag_rollups AS
WITH member AS (
    SELECT DISTINCT t.tag AS id, w.session_id
    FROM (SELECT session_id, unnest(works_for) AS payer FROM session_tree) AS w
    JOIN session_tags AS t ON t.session_id = w.payer
)
SELECT * RENAME (id AS tag) FROM sessions_grouped('member');

-- Totals for each 'day' or 'week' in the user's time zone.
CREATE OR REPLACE MACRO period_totals(unit) AS TABLE
SELECT date_trunc(unit, local_time(f.occurred_at))::DATE AS period, count(DISTINCT f.session_id) AS physical_sessions,
       count(DISTINCT s.logical_session_id) AS logical_session_count, count(f.author) AS message_count,
       count(*) FILTER (f.author = 'human') AS prompt_count, sum(f.total_tokens)::BIGINT AS total_tokens,
       round(sum(f.cost_usd), 9) AS cost_usd, coalesce(sum(f.unpriced_tokens), 0)::BIGINT AS unpriced_tokens,
       count(DISTINCT f.session_id) FILTER (f.is_lower_bound) AS lower_bound_sessions,
       count(DISTINCT m.session_id) AS missing_usage_sessions
FROM (
    SELECT session_id, occurred_at, author FROM message_times()
    UNION ALL BY NAME SELECT session_id, occurred_at, total_tokens, cost_usd, unpriced_tokens, is_lower_bound FROM usage
) AS f
JOIN sessions AS s ON s.session_id = f.session_id LEFT JOIN sessions_without_usage AS m ON m.session_id = f.session_id
GROUP BY period;

-- Totals for each day in your time zone. A session counts on every day on which it was active.
CREATE OR REPLACE VIEW day_rollups AS SELECT * RENAME (period AS day) FROM period_totals('day');

-- Totals for each week in your time zone, named by its Monday.
CREATE OR REPLACE VIEW week_rollups AS SELECT * RENAME (period AS week) FROM period_totals('week');
