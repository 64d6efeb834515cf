CREATE OR REPLACE MACRO waste_advice(cause) AS CASE cause
    WHEN 'cache_rewrite' THEN 'Before a break, compact or finish. After one, start afresh with `threadkeep handoff`.'
    WHEN 'huge_output' THEN 'Have the agent read parts of files, trim output, or leave bulky reading to a subagent.'
    WHEN 'repeated_read' THEN 'Tell the agent in its instructions not to read again a file that has not changed.'
    WHEN 'retried_failure' THEN 'Put the command that works into the agent''s instructions. `threadkeep fix` may know it.'
    WHEN 'abandoned_branch' THEN 'Agree on a plan first, and stop a wrong turn early.'
END;

-- Money that bought nothing: one row for each request or call, under one `cause`, so that no dollar counts twice.
-- The causes are `abandoned_branch`, `retried_failure`, `cache_rewrite`, `repeated_read` and `huge_output`, and the
-- page on reports defines them. `detail` is the command, the file or the length of the pause.
CREATE OR REPLACE VIEW waste AS
WITH branch_steps AS (
    -- On resuming, Claude Code may hang a reply of its own making on an earlier message. Nobody gave up what lay between.
    SELECT e.id, side.id IS NOT NULL AS is_on_side,
           first_value(if(is_on_side, NULL, c.role = 'assistant' AND c.author = 'injected') IGNORE NULLS) OVER (
               PARTITION BY e.session ORDER BY e.position ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
           ) AS was_cut_by_harness
    FROM tk_index.entries AS e
    LEFT JOIN tk_index.side_entries AS side ON side.session = e.session AND side.id = e.id
    LEFT JOIN tk_index.copies AS c ON c.id = e.id AND c.current = 1
    WHERE e.session IN (SELECT session FROM tk_index.entries SEMI JOIN tk_index.side_entries USING (id))
),
abandoned AS (
    -- A branch that a fork went on with was not abandoned.
    SELECT id FROM branch_steps GROUP BY id HAVING bool_and(is_on_side AND was_cut_by_harness IS NOT true)
),
histories AS (
    -- The first request of a fork or a resumed session follows the last one that it inherited.
    SELECT session, id FROM tk_index.usage
    UNION SELECT e.session, u.id FROM tk_index.usage AS u JOIN tk_index.entries AS e ON e.id = u.anchor
),
in_order AS (
    SELECT u.id, u.session, u.anchor, u.at, u.model, u.prompt, u.output, u.cache_read, u.cache_write_1h, u.cost_usd,
           u.cache_read_rate / 1e6 AS read_price,
           (u.cost_usd - (u.cache_read * u.cache_read_rate + u.output * u.output_rate) / 1e6)
               / nullif(u.prompt - u.cache_read, 0) AS uncached_price,
           abandoned.id IS NOT NULL AS is_abandoned,
           -- Codex counts a request after its calls, and the other tools before them.
           if(s.origin = 'codex', -1, 1) AS direction,
           (u.at - lag(u.at) OVER same_model) / 6e7 AS pause_minutes, lag(u.prompt) OVER same_model AS prompt_before,
           lag(u.cache_read + u.cache_write) OVER same_model > 0 AS was_cached,
           lead(u.prompt) OVER same_model - u.prompt AS growth
    FROM priced_requests() AS u
    JOIN tk_index.sessions AS s ON s.id = u.session
    JOIN histories AS h ON h.id = u.id
    LEFT JOIN abandoned ON abandoned.id = u.anchor
    WHERE u.anchor != 0
    WINDOW same_model AS (PARTITION BY h.session, u.model ORDER BY u.at, u.id)
    QUALIFY h.session = u.session
),
requests AS MATERIALIZED (
    -- A context lasts until the prompt shrinks by a tenth, as it does at a compaction.
    SELECT *, count(*) FILTER (prompt < 0.9 * prompt_before) OVER (PARTITION BY session, model ORDER BY "at", id)
                  AS context
    FROM in_order
),
calls AS MATERIALIZED (
    SELECT k.id, k.session, k.message, k.at, k.name, k.command, k.path, k.input, r.output_bytes, r.is_error,
           f.kind IS NOT DISTINCT FROM 'failure' AS has_failed,
           q.id AS request, q.model, q.context, q.growth, q.is_abandoned,
           count(e.call) OVER (PARTITION BY k.session ORDER BY k.at, k.id) AS edits_so_far,
           count(e.call) OVER (PARTITION BY k.session, k.path ORDER BY k.at, k.id) AS own_edits_so_far
    FROM tk_index.calls AS k
    JOIN tk_index.results AS r ON r.id = k.id
    LEFT JOIN tk_index.failures AS f ON f.call = k.id
    LEFT JOIN (SELECT DISTINCT call FROM tk_index.edits) AS e ON e.call = k.id
    JOIN (SELECT DISTINCT session, direction FROM requests) AS d ON d.session = k.session
    ASOF JOIN requests AS q ON q.session = k.session AND k.at * d.direction >= q.at * q.direction
),
retries AS MATERIALIZED (
    -- The command failed the last time too, no file was edited since, and it failed again.
    SELECT request, arg_min(id, ("at", id)) AS call, arg_min(message, ("at", id)) AS message,
           arg_min(command, ("at", id)) AS command
    FROM (
        FROM calls WHERE command IS NOT NULL
        WINDOW runs AS (PARTITION BY session, command, edits_so_far ORDER BY "at", id)
        QUALIFY has_failed AND lag(has_failed) OVER runs AND lag(request) OVER runs != request
    )
    WHERE NOT is_abandoned GROUP BY request
),
others AS MATERIALIZED (
    -- The requests that are not wasted whole, each with what one token costs to carry through the rest of its context.
    SELECT *, sum(read_price) OVER later AS carrying_price, count(*) OVER later AS later_requests
    FROM requests WHERE NOT is_abandoned AND id NOT IN (SELECT request FROM retries)
    WINDOW later AS (PARTITION BY session, model, context ORDER BY "at", id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
),
outputs AS (
    SELECT *,
           regexp_matches(lower(name), '^(read|view|read_?file|view_file)$') AND path IS NOT NULL AND is_error IS DISTINCT FROM 1
           AND row_number() OVER (
               PARTITION BY session, model, context, is_abandoned, name, path, input, output_bytes, own_edits_so_far
               ORDER BY "at", id
           ) > 1 AS is_repeat,
           -- Four bytes make a token, unless the next prompt grew by less than that.
           output_bytes * least(0.25, greatest(growth, 0) / nullif(sum(output_bytes) OVER (PARTITION BY request), 0))
               AS tokens
    FROM calls
),
found AS (
    SELECT 'abandoned_branch' AS cause, session, anchor AS message, "at", id AS request, model,
           prompt + output AS tokens, cost_usd
    FROM requests WHERE is_abandoned
    UNION ALL BY NAME
    SELECT 'retried_failure' AS cause, q.session, r.message, q.at, r.request, r.call, q.model,
           q.prompt + q.output AS tokens, q.cost_usd, r.command AS detail
    FROM retries AS r JOIN requests AS q ON q.id = r.request
    UNION ALL BY NAME
    -- Only the price above that of a cache read counts here. The read's own price may count under the next two causes.
    SELECT 'cache_rewrite' AS cause, session, anchor AS message, "at", id AS request, model,
           least(prompt, prompt_before) - cache_read AS tokens, tokens * (uncached_price - read_price) AS cost_usd,
           printf('%d minutes', pause_minutes::BIGINT) AS detail
    FROM others
    WHERE was_cached AND pause_minutes > if(cache_write_1h > 0, 60, 5) AND prompt >= 0.9 * prompt_before
      AND tokens >= 0.1 * prompt_before
    UNION ALL BY NAME
    SELECT if(o.is_repeat, 'repeated_read', 'huge_output') AS cause, o.session, o.message, o.at, o.request,
           o.id AS call, o.model, o.tokens * q.later_requests AS tokens, o.tokens * q.carrying_price AS cost_usd,
           coalesce(o.command, o.path, o.name) AS detail
    FROM outputs AS o JOIN others AS q ON q.id = o.request
    WHERE o.tokens > 0 AND if(o.is_repeat, q.later_requests > 0, o.output_bytes >= 20000 AND q.later_requests >= 10)
)
SELECT f.cause, public_id(f.session) AS session_id, public_id(c.id) AS message_id, public_id(f.call) AS call_id,
       public_id(f.request) AS request_id, make_timestamp(f.at) AS occurred_at, f.model, f.tokens::BIGINT AS tokens,
       f.cost_usd, f.detail
FROM found AS f LEFT JOIN tk_index.copies AS c ON c.id = f.message AND c.current = 1;
