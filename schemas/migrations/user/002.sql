-- The backups that this file was copied to. One that is not here holds another user.db, or a later state of this one.
CREATE TABLE backups (snapshot TEXT PRIMARY KEY) WITHOUT ROWID;
