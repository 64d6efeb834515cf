-- Each time that the person stopped the agent in mid-turn.
CREATE OR REPLACE VIEW interruptions AS
SELECT session_id, message_id, occurred_at FROM messages
WHERE author = 'injected' AND (starts_with(text, '[Request interrupted by user') OR text = 'Request cancelled.')
UNION ALL
SELECT session_id, NULL, occurred_at FROM events
WHERE kind IN ('abort', 'aborted') OR kind = 'turn_aborted' AND detail = 'interrupted';

-- Each skill or slash command that was used. `invoked_by` is `person` for a prompt that starts with `/name`, and
-- `agent` for a call to its skill tool.
CREATE OR REPLACE VIEW skill_uses AS
SELECT session_id, message_id, occurred_at, regexp_extract(text, '^/(?:skill:)?(\S+)', 1) AS skill, 'person' AS invoked_by
FROM messages WHERE author = 'human' AND regexp_matches(text, '^/[A-Za-z][\w:-]*(\s|$)')
UNION ALL
SELECT session_id, message_id, occurred_at,
       regexp_extract(coalesce(input ->> 'skill', input ->> 'name', input ->> 'command'), '[^/\s]\S*'), 'agent'
FROM tool_calls
WHERE lower(tool_name) IN ('skill', 'slashcommand', 'activate_skill', 'use_skill', 'skill_view') AND is_error IS NOT true;

-- Heuristic: whether a prompt, in English, rejects or sets right what the agent has just done, said or proposed, or
-- says that its fix did not work.
CREATE OR REPLACE MACRO corrects_agent(prompt) AS regexp_matches(replace(lower(prompt[:200]), '’', ''''),
    '^\W*(?:(?:hm+|u[hm]+|ah|oh|ok|okay|sorry|wait|actually|again|please|but)\W+)*(?:'
    -- A bare "no" may only answer a question, so it counts by what follows it.
    || 'no\W+(?:no|wait|not|don''?t|do not|revert|remove|undo|stop|sorry|it should|we|ignore'
    || '|i (?:meant?|said|did not|didn''?t))\b|nah\W+let''?s\b|why don''?t you just\b|you just should\b'
    || '|wait\W+why\b|i don''?t like\b|(?:don''?t|do not) (?:amend|commit|push|run|check)\b'
    || '|i (?:also )?meant\b|my point is\b|wrong\b|stop\b\W*$|(?:undo|revert) (?:that|this|it|those)\b'
    || '|not (?:quite|as an?|like that|that one)\b|what are you doing\b|why (?:did|didn''?t|would) you\b'
    || '|(?:it''s |it is )?still (?:not|no|the same|seeing|getting)\b|same (?:error|issue|problem)\b)'
    || '|\b(?:that|this|you)(?:''?s|''re| is| are| was) (?:wrong|incorrect|no good|not (?:right|correct|true|what i))\b'
    || '|\bi (?:didn''?t|did not|never) (?:ask|say|tell you)\b|\bi (?:already )?told you\b'
    || '|\byou(?:''ve| have)? (?:forgot|missed|broke|misunderstood|ignored|shouldn''?t have|were supposed)'
    || '|\b(?:can you|let''?s|please) (?:revert|undo) (?:that|this|it)\b'
    || '|\b(?:that|this|it) (?:didn''?t|did not) (?:work|help|fix)\b'
    || '|\b(?:it''?s|it is) still \w+ing\b|\b(?:is|are) still (?:there|leaking|showing|happening)\b(?:[^?]|$)'
    || '|\bstill (?:fails|failing|broken|wrong|not working|(?:doesn''?t|does not) work)\b(?:[^?]|$)');

-- Whether a prompt is one of the agents' own commands, which ask nothing of the model. Typed while the agent works,
-- such a command does not end the turn.
CREATE OR REPLACE MACRO is_local_command(prompt) AS regexp_matches(prompt,
    '^/(?:clear|config|context|cost|exit|help|ide|login|logout|mcp|model|permissions|plugin|quit|release-notes'
    || '|resume|skills|stats|status|theme|usage)(?:\s|$)');

-- For each session, the one that it works for: itself, or the nearest above it that is no subagent. A subagent's
-- `dispatched_at` is when that session set it, or the subagent above it, to work.
CREATE OR REPLACE MACRO employers() AS TABLE
WITH RECURSIVE dispatches AS MATERIALIZED (
    SELECT link.child, arg_min(k.session, k.at) AS caller, min(k.at) AS "at"
    FROM (SELECT child, call FROM tk_index.children UNION SELECT id, spawned_by FROM tk_index.sessions) AS link
    JOIN tk_index.calls AS k ON k.id = link.call
    WHERE link.child IN (SELECT id FROM tk_index.sessions WHERE relation IN ('subagent', 'compaction'))
    GROUP BY link.child
),
chain AS (
    -- Claude Code files a subagent's subagent under the main session, so only the calls show who started it.
    FROM dispatches
    UNION SELECT chain.child, above.caller, above.at FROM chain JOIN dispatches AS above ON above.child = chain.caller
)
SELECT t.session_id, t.works_for[-1] AS employer_id,
       CASE WHEN len(t.works_for) > 1 THEN make_timestamp(coalesce(earliest.at, s.started_at)) END AS dispatched_at
FROM session_tree AS t
LEFT JOIN tk_index.sessions AS s ON public_id(s.id) = t.works_for[-2]
LEFT JOIN (SELECT child, min("at") AS "at" FROM chain GROUP BY child) AS earliest ON earliest.child = s.id;

-- One number that orders a session's steps: by time, and then by their place in the file.
CREATE OR REPLACE MACRO step_order(moment, line) AS
(coalesce(epoch_us(moment), 0)::HUGEINT << 32) + coalesce(line, (1::BIGINT << 32) - 1);

-- Each message, request, call, edit, interruption and compaction, with the turn that it is in. `turn_id` is the
-- prompt's message id, and NULL before a session's first prompt.
CREATE OR REPLACE MACRO turn_steps() AS TABLE
WITH steps AS (
    SELECT 'message' AS kind, session_id, message_id, occurred_at, author FROM message_times()
    UNION ALL BY NAME
    SELECT 'request' AS kind, public_id(session) AS session_id, public_id(anchor) AS message_id,
           make_timestamp("at") AS occurred_at, public_id(id) AS request_id, cost_usd, prompt + output AS tokens,
           if(anchor = 0, NULL, prompt) AS context_tokens, anchor = 0 AS is_total, final = 0 AS is_lower_bound
    FROM priced_requests()
    UNION ALL BY NAME SELECT 'call' AS kind, session_id, message_id, occurred_at, failure_kind FROM tool_calls
    UNION ALL BY NAME SELECT 'edit' AS kind, session_id, message_id, occurred_at, path FROM file_edits
    UNION ALL BY NAME SELECT 'interruption' AS kind, * FROM interruptions
    UNION ALL BY NAME
    SELECT 'compaction' AS kind, session_id, occurred_at FROM events
    WHERE kind IN ('compact_boundary', 'compacted', 'compaction', 'session.compaction_complete', 'full_compaction.complete')
),
placed AS MATERIALIZED (
    SELECT s.*, s.author IS NOT DISTINCT FROM 'human' AS is_prompt,
           if(is_prompt, s.session_id, coalesce(w.employer_id, s.session_id)) AS turn_session_id,
           turn_session_id = s.session_id AS is_own,
           CASE WHEN NOT is_own THEN step_order(w.dispatched_at, NULL)
                WHEN s.is_total THEN step_order(TIMESTAMP '9999-01-01', NULL)
                ELSE step_order(coalesce(s.occurred_at, e.latest_time), e.position) END AS place
    FROM steps AS s
    LEFT JOIN employers() AS w ON w.session_id = s.session_id
    LEFT JOIN (
        -- Some tools give a time only to prompts.
        SELECT session, id, position, make_timestamp(max("at") OVER (PARTITION BY session ORDER BY position)) AS latest_time
        FROM tk_index.entries
    ) AS e ON public_id(e.session) = s.session_id AND public_id(e.id) = s.message_id
),
prompts AS (
    -- Unless an answer comes before it, the first prompt also takes what precedes it, such as a request for a title.
    SELECT session_id, message_id, if(place = min(place) OVER (PARTITION BY session_id), -1, place) AS place
    FROM placed
    ANTI JOIN (SELECT message_id FROM messages WHERE author = 'human' AND is_local_command(text)) USING (message_id)
    WHERE is_own AND author IN ('human', 'assistant') QUALIFY is_prompt
)
SELECT s.*, if(s.is_prompt, s.message_id, p.message_id) AS turn_id
FROM placed AS s
ASOF LEFT JOIN (SELECT session_id, place, max(message_id) AS message_id FROM prompts GROUP BY ALL) AS p
  ON p.session_id = s.turn_session_id AND s.place >= p.place;

-- One row for each prompt, with all that followed until the next, and all that the subagents it started did. Each
-- request is in exactly one turn, so the costs add up to those of `usage`. Work before a session's first prompt, as
-- on an approved plan, is turn 0, under the session's first message. `seconds` runs to the last answer or result.
-- `peak_context_tokens` leaves out subagents. `is_correction` is heuristic: the prompt says that the agent erred.
-- A command such as /help or /model has a row, but the work that goes on after it stays with the prompt before.
-- Where a source gives only a total for the session, its last turn has that, and `has_session_total`.
CREATE OR REPLACE VIEW turns AS
WITH totals AS (
    SELECT turn_session_id AS session_id, turn_id,
           coalesce(turn_id, first(message_id ORDER BY place, message_id) FILTER (is_own AND kind = 'message'))
               AS message_id,
           min(place) FILTER (is_prompt) AS prompt_place,
           coalesce(min(occurred_at) FILTER (is_prompt), min(occurred_at) FILTER (is_own)) AS started_at,
           max(occurred_at) FILTER (is_own AND author IN ('human', 'assistant', 'tool')) AS ended_at,
           count(request_id) AS requests, sum(tokens)::BIGINT AS total_tokens, sum(cost_usd) AS priced_usd,
           sum(cost_usd) FILTER (NOT is_own) AS subagent_cost_usd,
           coalesce(sum(tokens) FILTER (cost_usd IS NULL), 0)::BIGINT AS unpriced_tokens,
           coalesce(bool_or(is_lower_bound), false) AS is_lower_bound,
           coalesce(bool_or(is_total), false) AS has_session_total,
           count(*) FILTER (kind = 'call') AS tool_call_count,
           count(*) FILTER (failure_kind IN ('failure', 'timeout')) AS failed_call_count,
           count(DISTINCT path) AS files_changed, count(DISTINCT session_id) FILTER (NOT is_own) AS subagent_count,
           max(context_tokens) FILTER (is_own) AS peak_context_tokens,
           count(*) FILTER (is_own AND (kind = 'interruption' OR failure_kind = 'interrupted')) > 0 AS was_interrupted,
           count(*) FILTER (is_own AND kind = 'compaction') > 0 AS was_compacted
    FROM turn_steps() GROUP BY turn_session_id, turn_id
    HAVING turn_id IS NOT NULL OR requests > 0 OR tool_call_count > 0
)
SELECT t.session_id, t.message_id,
       count(t.turn_id) OVER (PARTITION BY t.session_id ORDER BY t.prompt_place NULLS FIRST, t.message_id) AS number,
       t.started_at, t.ended_at, epoch(t.ended_at - t.started_at) AS seconds,
       -- A prompt that got no answer cost nothing, but that is known only where the source counts each request.
       if(t.requests = 0 AND sum(t.requests) OVER whole > 0 AND NOT bool_or(t.has_session_total) OVER whole,
          0, t.priced_usd) AS cost_usd,
       t.* EXCLUDE (session_id, turn_id, message_id, prompt_place, started_at, ended_at, priced_usd),
       m.on_main_path, number > 0 AND corrects_agent(m.text) AS is_correction, m.text AS prompt
FROM totals AS t LEFT JOIN messages AS m ON m.message_id = t.message_id
WINDOW whole AS (PARTITION BY t.session_id);

-- The skill or slash command that each request served: the last one that was used before it in its turn.
CREATE OR REPLACE VIEW request_skills AS
WITH steps AS MATERIALIZED (FROM turn_steps() WHERE kind IN ('message', 'request')),
uses AS (
    SELECT u.*, s.turn_session_id, coalesce(s.turn_id, '') AS turn_id, s.place
    FROM skill_uses AS u JOIN steps AS s ON s.message_id = u.message_id AND s.kind = 'message' WHERE s.is_own
)
SELECT r.request_id, u.skill, u.invoked_by, u.session_id, u.message_id
FROM (SELECT * REPLACE (coalesce(turn_id, '') AS turn_id) FROM steps WHERE kind = 'request') AS r
ASOF JOIN uses AS u ON u.turn_session_id = r.turn_session_id AND u.turn_id = r.turn_id AND r.place > u.place;

-- The commit and the pull request that each request led to: the next of each `kind` that was made in its thread.
-- `session_id` and `message_id` are those of the call that made it.
CREATE OR REPLACE VIEW request_refs AS
WITH tree AS MATERIALIZED (SELECT session_id, thread_id FROM session_tree),
made AS (
    -- Where one call makes several, the first by name stands for them.
    FROM session_refs JOIN tree USING (session_id)
    WHERE created AND kind IN ('commit', 'pull_request')
    QUALIFY row_number() OVER (PARTITION BY thread_id, kind, first_seen_at ORDER BY ref) = 1
),
requests AS (
    SELECT request_id, occurred_at, thread_id, unnest(['commit', 'pull_request']) AS kind
    FROM usage JOIN tree USING (session_id)
)
SELECT r.request_id, m.kind, m.ref, m.repository, m.url, m.first_seen_at AS made_at, m.session_id, m.message_id
FROM requests AS r
ASOF JOIN made AS m ON m.thread_id = r.thread_id AND m.kind = r.kind AND r.occurred_at <= m.first_seen_at;
