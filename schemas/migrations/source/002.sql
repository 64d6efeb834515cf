-- The XXH3-128 of a piece. It tells an append from a rewrite several times faster than `hash` does.
ALTER TABLE pieces ADD COLUMN checksum BLOB;

-- Version 1 compared only the ends of a large file that grew. With no signature, all of it is compared.
UPDATE files SET signature = NULL, spot_checked = 0 WHERE spot_checked;

-- The latest changes to `ranges`. Each digest covers the one before and the new pieces' hashes.
-- An index notes the last one that it has seen, and belongs to this file only if that row is here.
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL);

-- Blobs that were packed anew, until their files are gone. No other file under blobs/ is ever deleted unread.
CREATE TABLE discarded_blobs (hash TEXT PRIMARY KEY) WITHOUT ROWID;

-- A second copy of user.db's `forgotten`, so that an older or empty user.db brings no session back.
CREATE TABLE forgotten_sessions (session INTEGER PRIMARY KEY);

-- The ids of a forgotten session's messages and the digests of its titles, by which a replay is known.
-- A row that is `met_later` comes from a file that was read after `forget`, and applies only to bytes not yet stored.
CREATE TABLE forgotten_messages (id INTEGER PRIMARY KEY, session INTEGER NOT NULL, met_later INTEGER NOT NULL);

-- What git said of a session's working folder when the session was first seen. NULL: it was in no checkout.
CREATE TABLE session_places (
    session INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    worktree TEXT,
    repository TEXT,
    PRIMARY KEY (session, cwd)
) WITHOUT ROWID;

ALTER TABLE backups ADD COLUMN finished INTEGER NOT NULL DEFAULT 0;
UPDATE backups SET finished = 1;

-- Versions up to this id were stored in format 1.
INSERT INTO meta SELECT 'last_format_1_version', coalesce(max(id), 0) FROM versions;
