-- name: begin
INSERT INTO backups (snapshot, folder, began_at) VALUES (:snapshot, :folder, :now);

-- name: note_in_user_db
INSERT INTO backups VALUES (:snapshot);

-- name: finish
UPDATE backups SET finished = 1 WHERE snapshot = :snapshot;

-- name: forgotten
SELECT session FROM forgotten;
