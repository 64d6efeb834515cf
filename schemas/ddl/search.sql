-- The rowid is copies.doc in index.db, which also holds the text.
-- Most words are in tool text, and the first column's are stored in fewer bytes.
CREATE VIRTUAL TABLE words USING fts5 (tool, prose, thinking, content = '', tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO words (words, rank) VALUES ('pgsz', 16000), ('hashsize', 33554432), ('automerge', 32), ('crisismerge', 64);

CREATE TABLE progress (indexed_through INTEGER NOT NULL);
INSERT INTO progress VALUES (0);
