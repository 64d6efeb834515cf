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
