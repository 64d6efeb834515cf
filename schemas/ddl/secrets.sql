-- What the scanner found in the rows of `copies`, up to doc `through`, under the rules that `rules` names.
CREATE TABLE IF NOT EXISTS findings (doc INTEGER, secret TEXT, kind TEXT NOT NULL, PRIMARY KEY (doc, secret));
CREATE TABLE IF NOT EXISTS progress (rules TEXT PRIMARY KEY, through INTEGER NOT NULL);
