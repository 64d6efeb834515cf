-- name: save
INSERT OR REPLACE INTO evidence VALUES (:session, :graph, :now);

-- name: clear_quoted
DELETE FROM evidence_sessions WHERE evidence = :session;

-- name: quote
INSERT INTO evidence_sessions VALUES (:session, :quoted);

-- name: load
SELECT graph FROM evidence WHERE session = :session;
