-- The backups that this file was copied to. One that is not here holds another user.db, or a later state of this one.
CREATE TABLE backups (snapshot TEXT PRIMARY KEY) WITHOUT ROWID;

-- Second copies of source.db's tables of these names, so that an older source.db lets no fork bring forgotten text back.
-- `owner` is the forgotten session. A column named `session` would mark the row as one of the user's own annotations.
CREATE TABLE forgotten_names (owner INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE forgotten_parts (id INTEGER PRIMARY KEY, owner INTEGER NOT NULL);
CREATE TABLE forgotten_messages (id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, met_later INTEGER NOT NULL);
CREATE TABLE bequests (id INTEGER, heir TEXT, PRIMARY KEY (id, heir)) WITHOUT ROWID;
