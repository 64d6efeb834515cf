-- A blob is one file under blobs/: a run of zstd frames, named by the SHA-256 of their plain bytes.
CREATE TABLE blobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash TEXT NOT NULL UNIQUE,
    stored_size INTEGER NOT NULL
);

-- A piece is one frame of a blob. Equal bytes are stored once, whichever files hold them.
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    blob INTEGER NOT NULL REFERENCES blobs,
    stored_offset INTEGER NOT NULL,
    stored_size INTEGER NOT NULL
);
CREATE INDEX pieces_by_blob ON pieces (blob);

-- Every file that was looked at. `member` is the name inside a ZIP, or ''.
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    host TEXT NOT NULL,
    path TEXT NOT NULL,
    member TEXT NOT NULL,
    signature TEXT,             -- its size, times and inode when last read whole
    spot_checked INTEGER NOT NULL DEFAULT 0,  -- it grew, and only the ends of its old bytes were compared
    ignored_by TEXT,            -- the detectors that passed over it, or over some of its members
    error TEXT,                 -- why it was not taken; a problem unless `ignored_by` is set
    UNIQUE (path, member, host)
);

-- A version only ever grows. A file that shrank or was rewritten gets the next number.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file INTEGER NOT NULL REFERENCES files,
    number INTEGER NOT NULL,
    size INTEGER NOT NULL,
    acquired_at INTEGER NOT NULL,
    holds_forgotten INTEGER NOT NULL DEFAULT 0,  -- records of a forgotten session that another cannot be read without
    UNIQUE (file, number)
);

CREATE TABLE ranges (
    version INTEGER NOT NULL REFERENCES versions,
    offset INTEGER NOT NULL,
    piece INTEGER NOT NULL REFERENCES pieces,
    original BLOB,              -- where `forget` blanked some of it: the hash of what the source file has here
    PRIMARY KEY (version, offset)
) WITHOUT ROWID;
CREATE INDEX ranges_by_piece ON ranges (piece);

-- What goes with a session in user.db's `forgotten`, by id, and what of it does not.
CREATE TABLE forgotten_names (session INTEGER PRIMARY KEY, name TEXT NOT NULL);  -- its provider's id, as in paths
CREATE TABLE forgotten_parts (id INTEGER PRIMARY KEY, session INTEGER NOT NULL);  -- attached files, and titles
CREATE TABLE bequests (id INTEGER, heir TEXT, PRIMARY KEY (id, heir)) WITHOUT ROWID;  -- what a fork has no copy of

-- Each backup that was begun. A folder is only ever brought up to date by the archive that wrote it.
CREATE TABLE backups (snapshot TEXT PRIMARY KEY, folder BLOB NOT NULL, began_at INTEGER NOT NULL);

-- What git said of a working folder while it still existed.
CREATE TABLE places (
    cwd TEXT PRIMARY KEY,
    worktree TEXT NOT NULL,
    repository TEXT NOT NULL
);

CREATE VIEW file_versions AS
SELECT v.id, v.file, v.number, v.size, v.acquired_at, f.host,
       f.path || CASE WHEN f.member = '' THEN '' ELSE '/' || f.member END AS path
FROM versions AS v JOIN files AS f ON f.id = v.file;

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
