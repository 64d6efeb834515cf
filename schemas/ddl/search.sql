-- The rowid is copies.doc in index.db, which also holds the text.
-- Most words are in tool text, and the first column's are stored in fewer bytes.
CREATE VIRTUAL TABLE words USING fts5 (tool, prose, thinking, content = '', tokenize = 'unicode61 remove_diacritics 2');
-- Four leaves fit in a page. Small leaves and few segments keep `forget` quick.
INSERT INTO words (words, rank) VALUES ('pgsz', 4070), ('hashsize', 8388608), ('automerge', 8), ('crisismerge', 32);

-- The last doc that is indexed, and how many are. They differ once some are taken out.
CREATE TABLE progress (indexed_through INTEGER NOT NULL, docs INTEGER NOT NULL);
INSERT INTO progress VALUES (0, 0);

-- The words of the archive, to find other forms and spellings in. Words of letters alone, in lower case:
CREATE TABLE plain_words (word TEXT PRIMARY KEY) WITHOUT ROWID;
-- And camelCase names as they were written, as only their capitals tell their parts.
CREATE TABLE identifiers (name TEXT PRIMARY KEY) WITHOUT ROWID;
