-- name: begin
INSERT INTO backups (snapshot, folder, began_at) VALUES (?, ?, ?);

-- name: is_ours
SELECT 1 FROM backups WHERE snapshot = ?;
