-- Each pass of the pipeline that had work to do. `new`, `updated` and `unchanged` count sessions, and `failed` counts
-- unreadable files. `error` says why a run stopped short. `flow_run_id` is its id in Prefect.
CREATE OR REPLACE VIEW runs AS
SELECT id AS run_id, command, flow_run_id, make_timestamp(started_at) AS started_at, seconds, new, updated, unchanged,
       problems, failed, error
FROM tk_ops.runs;

-- One row for each stage of each run. `busy_seconds` adds up its batches, which overlap; `waiting_seconds` is the
-- time between its first batch and its last in which none ran. `failures` counts the attempts that failed, and `retries` those
-- that followed one.
CREATE OR REPLACE VIEW stage_timings AS
SELECT run AS run_id, stage, batches, bytes, rows, busy_seconds, waiting_seconds,
       nullif(bytes, 0) / 1e6 / nullif(busy_seconds, 0) AS mb_per_second, retries, failures
FROM tk_ops.stage_timings;
