-- The rowid is copies.doc in index.db, which also holds the text.
CREATE VIRTUAL TABLE words USING fts5 (prose, thinking, tool, content = '', tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO words (words, rank) VALUES ('pgsz', 16000), ('hashsize', 33554432), ('automerge', 16), ('crisismerge', 32);

CREATE TABLE progress (indexed_through INTEGER NOT NULL);
INSERT INTO progress VALUES (0);
