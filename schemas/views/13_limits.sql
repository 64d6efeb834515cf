-- One row for each reading of each of the plan's windows, where the tool writes them, as Codex does. `limit_name`
-- tells a plan's limits apart, where it has several.
CREATE OR REPLACE VIEW rate_limits AS
SELECT s.origin, make_timestamp(l.at) AS occurred_at, l.window_minutes, l.used_percent,
       make_timestamp(l.resets_at) AS resets_at, l.name AS limit_name, l.plan, public_id(l.session) AS session_id
FROM tk_index.rate_limits AS l JOIN tk_index.sessions AS s ON s.id = l.session;
