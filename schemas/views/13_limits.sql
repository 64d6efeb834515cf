-- One row for each reading of each of the plan's windows, where the tool writes them, as Codex does. `limit_name`
-- tells a plan's limits apart, where it has several.
CREATE OR REPLACE VIEW rate_limits AS
SELECT s.origin, make_timestamp(l.at) AS occurred_at, l.window_minutes, l.used_percent,
       make_timestamp(l.resets_at) AS resets_at, l.name AS limit_name, l.plan, public_id(l.session) AS session_id
FROM tk_index.rate_limits AS l JOIN tk_index.sessions AS s ON s.id = l.session;

-- The readings, each with the number of its window. One that gives no length or no reset time is in no window.
CREATE OR REPLACE MACRO window_readings() AS TABLE
WITH readings AS (
    -- Older releases of Codex give a length of 299 minutes for five hours.
    SELECT * REPLACE (if(window_minutes % 60 = 59, window_minutes + 1, window_minutes) AS window_minutes,
                      coalesce(limit_name, origin) AS limit_name)
    FROM rate_limits WHERE window_minutes BETWEEN 1 AND 1e6 AND resets_at IS NOT NULL
),
marked AS (
    -- The reset time of one window wavers from reading to reading.
    SELECT *, resets_at - lag(resets_at) OVER by_reset > INTERVAL 10 MINUTE AS opens_window
    FROM readings WINDOW by_reset AS (PARTITION BY origin, limit_name, window_minutes ORDER BY resets_at)
)
SELECT *, count(*) FILTER (opens_window) OVER by_reset + 1 AS window_number
FROM marked WINDOW by_reset AS (PARTITION BY origin, limit_name, window_minutes ORDER BY resets_at);

-- Each window of a plan that has readings, with its highest and its last. Those of two accounts, or of a model
-- with a limit of its own, may overlap.
CREATE OR REPLACE VIEW limit_windows AS
SELECT origin, limit_name, window_minutes, window_number, min(resets_at) - to_minutes(window_minutes) AS started_at,
       max(resets_at) AS resets_at, max(used_percent) AS peak_percent,
       first(used_percent ORDER BY occurred_at DESC, used_percent DESC) AS last_percent,
       max(occurred_at) AS last_read_at, count(*) AS readings
FROM window_readings() GROUP BY origin, limit_name, window_minutes, window_number;
