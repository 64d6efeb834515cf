CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    command TEXT NOT NULL,
    flow_run_id TEXT,
    started_at INTEGER NOT NULL,
    seconds REAL NOT NULL,
    new INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    unchanged INTEGER NOT NULL,
    problems INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    error TEXT
);

CREATE TABLE IF NOT EXISTS stage_timings (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    stage TEXT NOT NULL,
    batches INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    rows INTEGER NOT NULL,
    busy_seconds REAL NOT NULL,
    waiting_seconds REAL NOT NULL,
    retries INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    PRIMARY KEY (run, stage)
);
