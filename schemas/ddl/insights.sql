-- Which input and algorithm each session's insights were made from.
CREATE TABLE insight_receipts (session INTEGER PRIMARY KEY, input_hash TEXT NOT NULL, version TEXT NOT NULL);
