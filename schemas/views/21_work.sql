CREATE OR REPLACE MACRO is_dispatch(tool) AS
lower(tool) IN ('task', 'agent', 'subagent', 'spawn_agent', 'delegate_task', 'invoke_subagent', 'invoke_agent');

-- One row for each file that an edit call changed. Calls that failed are left out; `confirmed` is false where the
-- source does not say how the call ended. `relative_path` is within the repository, else the working folder, and
-- `repository_path` is the same file in the main checkout. `diff` has no line numbers and stops at 4,000 characters.
CREATE OR REPLACE VIEW file_edits AS
SELECT public_id(k.session) AS session_id, public_id(k.id) AS call_id, public_id(k.message) AS message_id,
       make_timestamp(k.at) AS occurred_at, k.name AS tool_name, s.project, e.path, e.relative AS relative_path,
       coalesce(rtrim(replace(coalesce(s.repository, s.cwd), '\', '/'), '/') || '/' || e.relative,
                replace(e.path, '\', '/')) AS repository_path,
       e.operation, e.added AS lines_added, e.removed AS lines_removed, r.is_error IS NOT NULL AS confirmed, e.diff,
       e.cut::BOOLEAN AS diff_is_cut
FROM tk_index.edits AS e
JOIN tk_index.calls AS k ON k.id = e.call AND k.richness = e.richness
JOIN tk_index.sessions AS s ON s.id = k.session
LEFT JOIN tk_index.results AS r ON r.id = k.id
WHERE r.is_error IS DISTINCT FROM 1;

-- One row for each dispatch of a subagent, joined to its child only by an id that the source gives. `status` is
-- `resolved`, `child_missing` (named, but not in the archive), `failed` (no child started) or `unresolved`.
CREATE OR REPLACE VIEW delegations AS
WITH links AS (
    SELECT id AS call, child FROM tk_index.results WHERE child IS NOT NULL
    UNION SELECT spawned_by, id FROM tk_index.sessions WHERE spawned_by IS NOT NULL
)
SELECT public_id(k.session) AS session_id, public_id(k.id) AS call_id, public_id(k.message) AS message_id,
       make_timestamp(k.at) AS occurred_at, k.name AS tool_name,
       CASE WHEN c.session_id IS NOT NULL THEN 'resolved' WHEN l.child IS NOT NULL THEN 'child_missing'
            WHEN r.is_error = 1 THEN 'failed' ELSE 'unresolved' END AS status,
       c.session_id AS child_session_id,
       coalesce(c.agent, nullif(regexp_extract(k.input, '"(?:subagent|agent)_type":"([^"\\]+)"', 1), '')) AS agent,
       c.title AS child_title, r.is_error::BOOLEAN AS is_error,
       (r.at - k.at) / 1e6 AS seconds
FROM tk_index.calls AS k
LEFT JOIN links AS l ON l.call = k.id
LEFT JOIN tk_index.results AS r ON r.id = k.id
LEFT JOIN sessions AS c ON c.session_id = public_id(l.child)
WHERE is_dispatch(k.name) OR l.child IS NOT NULL;

-- Each commit, pull request and issue that a session names, found by pattern. `created` is true where git or gh
-- printed it on making it. `message_id` is that message, or else the first to name it.
CREATE OR REPLACE VIEW session_refs AS
WITH with_longest_hash AS (
    -- A commit is often given by hashes of different lengths. The longest stands for them.
    SELECT * REPLACE (if(kind = 'commit' AND starts_with(max(ref) OVER alike, ref), max(ref) OVER alike, ref) AS ref)
    FROM tk_index.refs WINDOW alike AS (PARTITION BY session, kind, ref[:7])
),
with_repository AS (
    -- A bare "PR #12" is the one whose address the session gives, if it gives just one.
    SELECT * REPLACE (coalesce(repository, CASE WHEN min(repository) OVER same = max(repository) OVER same
                                                THEN min(repository) OVER same END) AS repository)
    FROM with_longest_hash WINDOW same AS (PARTITION BY session, kind, ref)
)
SELECT public_id(session) AS session_id, kind, ref, repository, min(url) AS url, max(created)::BOOLEAN AS created,
       make_timestamp(min("at")) AS first_seen_at, count(DISTINCT coalesce(message, 0)) AS mentions,
       public_id(first(message ORDER BY created DESC, message IS NULL, "at", message)) AS message_id
FROM with_repository GROUP BY session, kind, ref, repository;

-- `test` alone is the shell's own command.
CREATE OR REPLACE MACRO runs_tests(program) AS
regexp_matches(program, '(^| )(pytest|unittest|jest|vitest|mocha|rspec|phpunit|tox|ctest|playwright|test(:\S*)?)$')
AND program != 'test';

CREATE OR REPLACE MACRO only_reads(program, line) AS
(regexp_matches(program, '^(ls|cat|head|tail|rg|grep|find|fd|tree|wc|pwd|nl|stat|git (status|diff|log|show|blame|grep))$')
 AND NOT regexp_matches(line, '^cat\s*(>|<<)'))
OR command_proper(line) LIKE 'sed -n%';

CREATE OR REPLACE MACRO builds_or_checks(program) AS regexp_matches(program,
    '^make|(^| )(build|compile|format|install|lint|check|fmt|vet|clippy|tsc|mypy|ruff|eslint|gcc|cmake)(:\S*)?$');

-- Heuristic: what each tool call was for, judged by its tool and command. `activity` is `exploring`, `editing`,
-- `testing`, `building`, `versioning`, `delegating`, `planning`, `running` (any other command) or `other`.
CREATE OR REPLACE VIEW work_events AS
SELECT public_id(k.session) AS session_id, public_id(k.id) AS call_id, public_id(k.message) AS message_id,
       make_timestamp(k.at) AS occurred_at, k.name AS tool_name, command_name(k.command) AS program,
       CASE
           WHEN k.id IN (SELECT call FROM tk_index.edits) THEN 'editing'
           WHEN is_dispatch(k.name) THEN 'delegating'
           WHEN regexp_matches(lower(k.name), 'todo|plan|^task(create|update|list)') THEN 'planning'
           WHEN runs_tests(program) THEN 'testing'
           WHEN only_reads(program, k.command) THEN 'exploring'
           WHEN regexp_matches(program, '^(git|gh|jj|hg)( |$)') THEN 'versioning'
           WHEN builds_or_checks(program) THEN 'building'
           WHEN program IS NOT NULL THEN 'running'
           WHEN regexp_matches(lower(k.name), 'read|grep|glob|search|fetch|view|list|find|brows|^ls$|^web') THEN 'exploring'
           ELSE 'other'
       END AS activity,
       true AS is_heuristic
FROM tk_index.calls AS k;

-- Heuristic: each run of a session's calls that are `exploring`, `editing` or `testing`. Other calls break no run.
CREATE OR REPLACE VIEW work_phases AS
WITH steps AS (
    SELECT w.*, m.position, w.activity IS DISTINCT FROM lag(w.activity) OVER (
        PARTITION BY w.session_id ORDER BY w.occurred_at, m.position, w.call_id
    ) AS opens_phase
    FROM work_events AS w LEFT JOIN tk_index.entries AS m
      ON public_id(m.session) = w.session_id AND public_id(m.id) = w.message_id
    WHERE w.activity IN ('exploring', 'editing', 'testing')
)
SELECT session_id, number, activity AS phase, min(occurred_at) AS started_at, max(occurred_at) AS ended_at,
       count(*) AS call_count, true AS is_heuristic
FROM (
    SELECT *, count(*) FILTER (opens_phase) OVER (
        PARTITION BY session_id ORDER BY occurred_at, position, call_id
    ) AS number
    FROM steps
)
GROUP BY session_id, number, activity;
