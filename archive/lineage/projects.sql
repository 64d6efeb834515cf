-- name: place
SELECT worktree, repository FROM places WHERE cwd = ?;

-- name: note_place
INSERT OR IGNORE INTO places (cwd, worktree, repository) VALUES (?, ?, ?);
