-- name: place
SELECT worktree, repository FROM places WHERE cwd = :cwd;

-- name: note_place
INSERT OR REPLACE INTO places (cwd, worktree, repository) VALUES (:cwd, :worktree, :repository);

-- name: session_place
SELECT worktree, repository FROM session_places WHERE session = :session AND cwd = :cwd;

-- name: note_session_place
INSERT OR IGNORE INTO session_places (session, cwd, worktree, repository)
VALUES (:session, :cwd, :worktree, :repository);

-- name: first_version
SELECT min(version) FROM session_files WHERE session = :session;

-- name: pass_to_subagents
UPDATE sessions AS child SET project = above.project
FROM sessions AS above
WHERE child.id IN (
        SELECT value FROM json_each(:changed)
        UNION SELECT s.id FROM json_each(:changed) AS j CROSS JOIN sessions AS s ON s.claimed_parent = j.value
    )
  AND child.relation IN ('subagent', 'compaction') AND above.id = child.parent
  AND above.project NOTNULL AND child.project IS NOT above.project
RETURNING id;
