-- name: begin
INSERT INTO backups (snapshot, folder, began_at) VALUES (?, ?, ?);

-- name: note_in_user_db
INSERT INTO backups VALUES (?);

-- name: finish
UPDATE backups SET finished = 1 WHERE snapshot = ?;

-- name: forgotten
SELECT session FROM forgotten;
