-- Which input and algorithm each session's insights were made from.
CREATE TABLE insight_receipts (session INTEGER PRIMARY KEY, input_hash TEXT NOT NULL, version TEXT NOT NULL);

-- Figures over the messages that a session owns. Spans are microseconds.
CREATE TABLE profiles (
    session INTEGER PRIMARY KEY, human INTEGER NOT NULL, assistant INTEGER NOT NULL, tool INTEGER NOT NULL,
    injected INTEGER NOT NULL, active INTEGER, latency INTEGER, model TEXT, summary TEXT
);
CREATE TABLE suggested_tags (session INTEGER, tag TEXT, PRIMARY KEY (session, tag)) WITHOUT ROWID;

-- What each edit call asked for. A row holds while its call has this `richness`, and `basis` (the algorithm and
-- the session's folders) is the same, so a session that grows pays only for its new calls.
CREATE TABLE edits (
    call INTEGER NOT NULL, richness INTEGER NOT NULL, basis INTEGER NOT NULL, path TEXT NOT NULL, relative TEXT,
    operation TEXT NOT NULL, added INTEGER, removed INTEGER, cut INTEGER NOT NULL, diff TEXT
);
CREATE INDEX edits_by_call ON edits (call);

-- The shell commands that were searched for edits. Most make none, and need not be parsed again.
CREATE TABLE parsed_commands (call INTEGER PRIMARY KEY, richness INTEGER NOT NULL, basis INTEGER NOT NULL);

-- How each failed call failed. `culprit` is the simple command to blame. `basis` names what the verdict was made from.
CREATE TABLE failures (call INTEGER PRIMARY KEY, basis TEXT NOT NULL, kind TEXT NOT NULL, culprit TEXT);
CREATE INDEX failed_results ON results (id) WHERE is_error;

-- `message` is NULL where the harness itself linked a pull request.
CREATE TABLE refs (
    session INTEGER NOT NULL, message INTEGER, at INTEGER, kind TEXT NOT NULL, ref TEXT NOT NULL, repository TEXT,
    url TEXT, created INTEGER NOT NULL
);
CREATE INDEX refs_by_session ON refs (session, message);

-- The models in `usage`. An empty `provider` is unknown, and an empty `tier` is the standard one.
-- `priced_by` is the edition of the price list that its rates came from.
CREATE TABLE models (
    name TEXT NOT NULL, provider TEXT NOT NULL DEFAULT '', tier TEXT NOT NULL DEFAULT '', priced_by TEXT,
    PRIMARY KEY (name, provider, tier)
);

-- Built-in prices. The rows for one row of `models` cover disjoint dates, times of day and prompt sizes.
CREATE TABLE rates (
    model TEXT NOT NULL, provider TEXT NOT NULL, tier TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL,
    from_second INTEGER NOT NULL, to_second INTEGER NOT NULL, above INTEGER NOT NULL, up_to INTEGER NOT NULL,
    input REAL, output REAL, cache_read REAL, cache_write REAL, cache_write_1h REAL
);
