-- A unit vector of 16-bit floats for each distinct passage.
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY, model TEXT NOT NULL, hash BLOB NOT NULL, vector BLOB NOT NULL, UNIQUE (model, hash)
);

-- One model's way through one generation's `copies`, as far as doc `through`.
CREATE TABLE IF NOT EXISTS walks (
    id INTEGER PRIMARY KEY, model TEXT NOT NULL, generation TEXT NOT NULL, through INTEGER NOT NULL DEFAULT 0,
    UNIQUE (model, generation)
);

-- `start` counts characters into the prose of `doc`.
CREATE TABLE IF NOT EXISTS passages (
    walk INTEGER, doc INTEGER, start INTEGER, vector INTEGER NOT NULL, PRIMARY KEY (walk, doc, start)
) WITHOUT ROWID;
