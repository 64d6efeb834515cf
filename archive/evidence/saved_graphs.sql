-- name: save
INSERT OR REPLACE INTO evidence VALUES (?, ?, ?);

-- name: clear_quoted
DELETE FROM evidence_sessions WHERE evidence = ?;

-- name: quote
INSERT INTO evidence_sessions VALUES (?, ?);

-- name: load
SELECT graph FROM evidence WHERE session = ?;
