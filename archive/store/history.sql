-- name: add_run
INSERT INTO runs (command, flow_run_id, started_at, seconds, new, updated, unchanged, problems, failed, error)
VALUES (:command, :flow_run_id, :started_at, :seconds, :new, :updated, :unchanged, :problems, :failed, :error)
RETURNING id;

-- name: add_timing
INSERT INTO stage_timings VALUES (:run, :stage, :batches, :bytes, :rows, :busy_seconds, :waiting_seconds);

-- name: runs
SELECT id AS run_id, * FROM runs ORDER BY id DESC LIMIT ?;

-- name: timings
SELECT * FROM stage_timings WHERE run = ? ORDER BY rowid;

-- name: prune_timings
DELETE FROM stage_timings WHERE run IN (SELECT id FROM runs WHERE started_at < ?);

-- name: prune_runs
DELETE FROM runs WHERE started_at < ?;
