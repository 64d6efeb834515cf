-- What is stored of a tool's database, so that only its changes are stored next.
-- Both tables are disposable: without their rows, the database is stored whole once more.

CREATE TABLE database_checks (
    file INTEGER PRIMARY KEY REFERENCES files,
    detectors TEXT NOT NULL,      -- the sources that chose its rows
    checked_at INTEGER NOT NULL,  -- when all of its rows were last compared
    loose_rows BLOB NOT NULL      -- a digest of each row that names no session
);

CREATE TABLE database_sessions (
    file INTEGER NOT NULL REFERENCES files,
    session BLOB NOT NULL,  -- a digest of its id
    stamp BLOB NOT NULL,    -- a digest of its row counts, rowids and update times
    digest BLOB NOT NULL,   -- of all its rows
    version INTEGER,        -- the version that holds it alone, if there is one,
    size INTEGER,           -- that version's size,
    log BLOB,               -- and which rows it has, as digests
    PRIMARY KEY (file, session)
);

CREATE TRIGGER drop_database_rows AFTER DELETE ON files
BEGIN
    DELETE FROM database_checks WHERE file = old.id;
    DELETE FROM database_sessions WHERE file = old.id;
END;

-- Where a piece was given up for lost, the database may still have its rows.
CREATE TRIGGER store_database_again AFTER UPDATE OF piece ON ranges WHEN new.original IS NULL
BEGIN
    DELETE FROM database_checks WHERE file = (SELECT file FROM versions WHERE id = new.version);
    DELETE FROM database_sessions WHERE file = (SELECT file FROM versions WHERE id = new.version);
END;
