-- name: add_run
INSERT INTO runs (command, flow_run_id, started_at, seconds, new, updated, unchanged, problems, error)
VALUES (:command, :flow_run_id, :started_at, :seconds, :new, :updated, :unchanged, :problems, :error)
RETURNING id;

-- name: add_timing
INSERT INTO stage_timings VALUES (:run, :stage, :batches, :bytes, :rows, :busy_seconds, :waiting_seconds);
