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
    UNIQUE (file, number)
);

CREATE TABLE ranges (
    version INTEGER NOT NULL REFERENCES versions,
    offset INTEGER NOT NULL,
    piece INTEGER NOT NULL REFERENCES pieces,
    PRIMARY KEY (version, offset)
) WITHOUT ROWID;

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
