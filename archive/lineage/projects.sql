-- name: place
SELECT worktree, repository FROM places WHERE cwd = ?;

-- name: note_place
INSERT OR REPLACE INTO places (cwd, worktree, repository) VALUES (?, ?, ?);

-- name: session_place
SELECT worktree, repository FROM session_places WHERE session = ? AND cwd = ?;

-- name: note_session_place
INSERT OR IGNORE INTO session_places VALUES (?, ?, ?, ?);

-- name: first_version
SELECT min(version) FROM session_files WHERE session = ?;
