-- Ids are 63-bit hashes of an origin and the provider's identity. Times are microseconds since 1970, UTC.

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    origin TEXT NOT NULL,
    native_id TEXT NOT NULL,
    -- Commits raise `changes`. Lineage is pending until `settled` catches up, and fills the columns below.
    changes INTEGER NOT NULL DEFAULT 1,
    settled INTEGER NOT NULL DEFAULT 0,
    content_hash TEXT,
    input_hash TEXT,            -- the content and what of it this session owns: what insights depend on
    claimed_parent INTEGER,
    parent INTEGER,             -- claimed_parent, unless that makes a cycle
    relation TEXT,
    root INTEGER,
    spawned_by INTEGER,
    base INTEGER,
    leaf INTEGER,
    agent TEXT,
    title TEXT,
    cwd TEXT,
    project TEXT,
    repository TEXT,
    worktree TEXT,
    branch TEXT,
    repository_url TEXT,
    tool_version TEXT,
    started_at INTEGER,
    ended_at INTEGER,
    messages INTEGER NOT NULL DEFAULT 0,
    prompts INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_native_id ON sessions (native_id);
CREATE INDEX sessions_by_parent ON sessions (claimed_parent) WHERE claimed_parent IS NOT NULL;
CREATE INDEX sessions_by_call ON sessions (spawned_by) WHERE spawned_by IS NOT NULL;

-- The words of each title, as search knows them, so that a search reads only the titles that may match.
CREATE TABLE title_words (word TEXT, session INTEGER, PRIMARY KEY (word, session)) WITHOUT ROWID;

CREATE TABLE attributes (
    session INTEGER, name TEXT, weight INTEGER NOT NULL, revision INTEGER NOT NULL, place INTEGER NOT NULL, value TEXT,
    PRIMARY KEY (session, name)
) WITHOUT ROWID;
CREATE INDEX attributes_by_cwd_of ON attributes (value) WHERE name = 'cwd_of';

CREATE TABLE session_files (session INTEGER, version INTEGER, PRIMARY KEY (session, version)) WITHOUT ROWID;

-- The sessions, attached files and other ids that a version speaks of. If their rows go, it is parsed again.
CREATE TABLE mentions (id INTEGER, version INTEGER, PRIMARY KEY (id, version)) WITHOUT ROWID;
-- A session that may lose rows if this id is forgotten: it replays that one, works for it, or once had its id.
CREATE TABLE dependents (id INTEGER, session INTEGER, PRIMARY KEY (id, session)) WITHOUT ROWID;

-- What each session contains, inherited or not. `parent` is the provider's link; `previous` is the line before.
CREATE TABLE entries (
    session INTEGER, id INTEGER, parent INTEGER, previous INTEGER, position INTEGER NOT NULL, at INTEGER,
    glued INTEGER NOT NULL, depth INTEGER NOT NULL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE TABLE side_entries (session INTEGER, id INTEGER, PRIMARY KEY (session, id)) WITHOUT ROWID;

-- Where lineage left off in a long session, and the entries that came since. See archive/lineage/resuming.py.
CREATE TABLE resume_points (
    session INTEGER PRIMARY KEY, entries INTEGER NOT NULL, last_doc INTEGER, state BLOB NOT NULL,
    message_order BLOB NOT NULL
);
CREATE TABLE resume_entries (session INTEGER, id INTEGER, PRIMARY KEY (session, id)) WITHOUT ROWID;
-- Likewise for insights. It holds for as long as lineage has only gone on from its own point.
CREATE TABLE resume_insights (session INTEGER PRIMARY KEY, after_call INTEGER NOT NULL, state BLOB NOT NULL);

-- Pairs of sessions that hold a message in common, both ways round. Connected sessions are a family.
CREATE TABLE overlaps (session INTEGER, other INTEGER, PRIMARY KEY (session, other)) WITHOUT ROWID;

-- Each distinct copy of a message; `current` marks the one that readers see. No `doc` is given out twice, so
-- it is safe as the search index's rowid. `session` is the owner.
CREATE TABLE copies (
    doc INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL, hash INTEGER NOT NULL, session INTEGER NOT NULL,
    richness INTEGER NOT NULL, revision INTEGER NOT NULL, at INTEGER, role TEXT, author TEXT, model TEXT,
    page INTEGER, slot INTEGER, current INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX copies_by_id ON copies (id);
CREATE INDEX copies_by_session ON copies (session);
CREATE INDEX copies_from_history ON copies (session) WHERE role = 'history';
CREATE TABLE prose (doc INTEGER PRIMARY KEY, text TEXT NOT NULL);

-- The blocks of many messages, compressed together. A message of prose alone has no page.
CREATE TABLE pages (id INTEGER PRIMARY KEY, data BLOB NOT NULL);

-- archive/parse/inputs.py says what `input` holds.
CREATE TABLE calls (
    id INTEGER NOT NULL UNIQUE, message INTEGER NOT NULL, session INTEGER NOT NULL, richness INTEGER NOT NULL,
    at INTEGER, name TEXT, command TEXT, path TEXT, input TEXT
);
CREATE INDEX calls_by_session ON calls (session);
-- What an agent reads from Threadkeep lands in its transcript, and must not outrank the original in a search.
CREATE INDEX calls_to_threadkeep ON calls (id) WHERE instr(name, 'threadkeep') OR instr(command, 'threadkeep ');
CREATE TABLE results (
    id INTEGER NOT NULL UNIQUE, message INTEGER NOT NULL, richness INTEGER NOT NULL, at INTEGER,
    is_error INTEGER, exit_code INTEGER, refused INTEGER, child INTEGER, preview TEXT, output_bytes INTEGER
);

-- Every session that a copy of a result names as its child. A fork's replay names one that does not exist.
CREATE TABLE children (call INTEGER, child INTEGER, PRIMARY KEY (call, child)) WITHOUT ROWID;

CREATE TABLE usage (
    id INTEGER NOT NULL UNIQUE, anchor INTEGER NOT NULL, session INTEGER NOT NULL, model TEXT, at INTEGER,
    input INTEGER, cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER, output INTEGER,
    reasoning INTEGER, final INTEGER, reported_cost REAL, cost_source TEXT, tier TEXT, provider TEXT,
    revision INTEGER NOT NULL, effort TEXT
);
CREATE INDEX usage_by_session ON usage (session);

CREATE TABLE rate_limits (
    id INTEGER NOT NULL UNIQUE, session INTEGER NOT NULL, at INTEGER, used_percent REAL, window_minutes INTEGER,
    resets_at INTEGER, name TEXT, plan TEXT
);

CREATE TABLE events (
    id INTEGER NOT NULL UNIQUE, session INTEGER NOT NULL, kind TEXT, at INTEGER, detail TEXT, unknown INTEGER,
    source TEXT
);
CREATE INDEX events_by_session ON events (session);

-- Inline bytes stay in the raw record at (version, offset, size), and `digest` picks them out of it.
CREATE TABLE attachments (
    message INTEGER, key INTEGER, name TEXT, media_type TEXT, asset INTEGER, digest TEXT, pasted INTEGER,
    version INTEGER, offset INTEGER, size INTEGER,
    PRIMARY KEY (message, key)
);
CREATE TABLE assets (id INTEGER PRIMARY KEY, version INTEGER NOT NULL);

-- Which message a side file of tool output belongs to. Its text is the row of `copies` with this id and no author.
CREATE TABLE spills (id INTEGER PRIMARY KEY, message INTEGER NOT NULL);
CREATE TABLE leaf_titles (message INTEGER PRIMARY KEY, title TEXT);

-- The id that an earlier parser gave a session or a message. Notes and citations may still name it.
CREATE TABLE former_ids (former INTEGER PRIMARY KEY, id INTEGER NOT NULL);

CREATE TABLE facts (
    kind TEXT, key TEXT, session INTEGER, at INTEGER, revision INTEGER NOT NULL, data TEXT,
    PRIMARY KEY (kind, key)
);
CREATE INDEX usage_totals_by_session ON facts (session) WHERE kind = 'usage_totals';

CREATE TABLE problems (version INTEGER, offset INTEGER, kind TEXT, detail TEXT, UNIQUE (version, offset, kind, detail));

-- How far each version is parsed: up to `offset`, having seen its first `seen` bytes.
CREATE TABLE receipts (version INTEGER PRIMARY KEY, offset INTEGER NOT NULL, seen INTEGER NOT NULL, source TEXT, state BLOB);

-- The content that each receipt stands for. If an older source.db is put back, its lost rows come back from here.
CREATE TABLE receipt_files (version INTEGER PRIMARY KEY, host TEXT NOT NULL, path TEXT NOT NULL, member TEXT NOT NULL);
CREATE TABLE receipt_pieces (
    version INTEGER, offset INTEGER, hash BLOB NOT NULL, original BLOB, PRIMARY KEY (version, offset)
) WITHOUT ROWID;

-- How each version's records were accounted for, up to its receipt. archive/parse/accounting.py explains the verdicts.
-- `tool_version` is '' where the file names none. `session` is one that such a record belongs to.
CREATE TABLE record_counts (
    version INTEGER, origin TEXT NOT NULL, source TEXT NOT NULL, tool_version TEXT, verdict TEXT, kind TEXT,
    records INTEGER NOT NULL, bytes INTEGER NOT NULL, session INTEGER,
    PRIMARY KEY (version, tool_version, verdict, kind)
);
CREATE INDEX record_counts_by_verdict ON record_counts (verdict);

-- DuckDB reads the views below too, so their SQL must suit both.

-- The versions of a file mostly repeat one another, so each count is that of the version with the most. But a
-- database's later versions each hold one session. Those of different sessions add up.
CREATE VIEW file_counts AS
SELECT path, member, origin, source, tool_version, verdict, kind, max(records) AS records, max(bytes) AS bytes
FROM (
    SELECT host, path, member, origin, source, tool_version, verdict, kind,
           CAST(sum(records) AS BIGINT) AS records, CAST(sum(bytes) AS BIGINT) AS bytes
    FROM (
        SELECT f.host, f.path, f.member, c.origin, c.source, c.tool_version, c.verdict, c.kind, sole.session,
               max(c.records) AS records, max(c.bytes) AS bytes
        FROM record_counts AS c JOIN receipt_files AS f ON f.version = c.version
        LEFT JOIN (
            SELECT version, min(session) AS session FROM session_files GROUP BY version HAVING count(*) = 1
        ) AS sole ON sole.version = c.version
        GROUP BY f.host, f.path, f.member, c.origin, c.source, c.tool_version, c.verdict, c.kind, sole.session
    ) AS by_session
    GROUP BY host, path, member, origin, source, tool_version, verdict, kind, session IS NULL
) AS whole_or_summed
GROUP BY host, path, member, origin, source, tool_version, verdict, kind;

-- Tools that write history from which we get no session: it names a session that has no message here, or is a log
-- that gave none, or nothing of the tool has given one.
CREATE VIEW unread_history AS
SELECT c.origin, min(f.path) AS path, count(DISTINCT f.path) AS files
FROM record_counts AS c JOIN receipt_files AS f ON f.version = c.version
WHERE c.verdict = 'not_understood' AND (
    (c.session IS NOT NULL AND c.session NOT IN (SELECT id FROM sessions WHERE messages > 0))
    OR (c.session IS NULL AND c.records > 1 AND c.version NOT IN (SELECT version FROM session_files))
    OR c.origin NOT IN (SELECT origin FROM sessions)
)
GROUP BY c.origin;
