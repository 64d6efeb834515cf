-- name: upgrade
ALTER TABLE stage_timings ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stage_timings ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;

-- name: save_run
INSERT OR REPLACE INTO runs (id, command, flow_run_id, started_at, seconds, new, updated, unchanged, problems, failed, error)
VALUES (:id, :command, :flow_run_id, :started_at, :seconds, :new, :updated, :unchanged, :problems, :failed, :error)
RETURNING id;

-- name: clear_timings
DELETE FROM stage_timings WHERE run = :run;

-- name: add_timing
INSERT INTO stage_timings
VALUES (:run, :stage, :batches, :bytes, :rows, :busy_seconds, :waiting_seconds, :retries, :failures);

-- name: with_error
SELECT id FROM runs WHERE error = :error;

-- name: replace_error
UPDATE runs SET error = :new WHERE error = :old;

-- name: interrupt_run
UPDATE runs SET error = :new WHERE error = :old AND id = :id;

-- name: interrupt_flow_run
UPDATE runs SET error = :new WHERE error = :old AND flow_run_id = :id;

-- name: has_flow_run
SELECT 1 FROM runs WHERE flow_run_id = :id;

-- name: runs
SELECT id AS run_id, * FROM runs ORDER BY id DESC LIMIT :limit;

-- name: timings
SELECT * FROM stage_timings WHERE run = :run ORDER BY rowid;

-- name: prune_timings
DELETE FROM stage_timings WHERE run IN (SELECT id FROM runs WHERE started_at < :before);

-- name: prune_runs
DELETE FROM runs WHERE started_at < :before;
