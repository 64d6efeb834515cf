-- US dollars per million tokens. They replace the built-in prices from `since` (microseconds) on.
CREATE TABLE prices (
    model TEXT NOT NULL,
    since INTEGER NOT NULL,
    input REAL NOT NULL,
    output REAL NOT NULL,
    cache_read REAL NOT NULL,
    cache_write REAL NOT NULL,
    cache_write_1h REAL NOT NULL,
    PRIMARY KEY (model, since)
);

CREATE TABLE forgotten (
    session INTEGER PRIMARY KEY,
    forgotten_at INTEGER NOT NULL
);

-- `session` and `message` are public ids, which a rebuild keeps. Times are microseconds since 1970, UTC.
-- A table that names a session must also be in archive/annotations/purge.sql.

-- `accepted` and `rejected` are verdicts on a suggested tag.
CREATE TABLE tags (
    session INTEGER NOT NULL,
    tag TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('user', 'accepted', 'rejected')),
    set_at INTEGER NOT NULL,
    PRIMARY KEY (session, tag)
);

CREATE TABLE stars (session INTEGER PRIMARY KEY, set_at INTEGER NOT NULL);
CREATE TABLE titles (session INTEGER PRIMARY KEY, title TEXT NOT NULL, set_at INTEGER NOT NULL);
CREATE TABLE summaries (session INTEGER PRIMARY KEY, summary TEXT NOT NULL, set_at INTEGER NOT NULL);

CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    message INTEGER,
    text TEXT NOT NULL,
    written_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);
CREATE INDEX notes_by_session ON notes (session);

-- A query's id is the hash of its definition, so it never changes. A name can move to another.
CREATE TABLE queries (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, text TEXT NOT NULL, filters TEXT NOT NULL);
CREATE TABLE query_names (name TEXT PRIMARY KEY, query INTEGER NOT NULL, saved_at INTEGER NOT NULL);

CREATE TABLE collections (name TEXT PRIMARY KEY, query INTEGER, pinned_at INTEGER NOT NULL);
CREATE TABLE collection_members (
    collection TEXT NOT NULL,
    position INTEGER NOT NULL,
    session INTEGER NOT NULL,
    message INTEGER,
    PRIMARY KEY (collection, position)
);

-- `definition` is a JSON Schema. A version never changes once it is stored.
CREATE TABLE label_schemas (
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    definition TEXT NOT NULL,
    added_at INTEGER NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE TABLE label_batches (
    id INTEGER PRIMARY KEY,
    schema_name TEXT NOT NULL,
    schema_version INTEGER NOT NULL,
    labelled_by TEXT NOT NULL,
    method TEXT,
    file TEXT NOT NULL,
    file_sha256 TEXT NOT NULL,
    imported_at INTEGER NOT NULL
);
CREATE TABLE labels (
    batch INTEGER NOT NULL,
    line INTEGER NOT NULL,
    session INTEGER NOT NULL,
    message INTEGER,
    value TEXT NOT NULL,
    PRIMARY KEY (batch, line)
);

-- What the MCP server gave to an agent. A receipt holds citations, never their text.
CREATE TABLE context_receipts (
    id INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,
    client TEXT,
    budget_tokens INTEGER NOT NULL,
    used_tokens INTEGER NOT NULL,
    left_out INTEGER NOT NULL,
    delivered_at INTEGER NOT NULL
);
CREATE TABLE context_citations (
    receipt INTEGER NOT NULL,
    position INTEGER NOT NULL,
    session INTEGER NOT NULL,
    citation TEXT NOT NULL,
    PRIMARY KEY (receipt, position)
);

-- Saved graphs of work evidence, as JSON, and the sessions that each one quotes.
CREATE TABLE evidence (session INTEGER PRIMARY KEY, graph TEXT NOT NULL, saved_at INTEGER NOT NULL);
CREATE TABLE evidence_sessions (evidence INTEGER NOT NULL, session INTEGER NOT NULL, PRIMARY KEY (evidence, session));
