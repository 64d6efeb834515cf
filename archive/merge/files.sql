-- name: session_places
SELECT session, cwd, worktree, repository FROM session_places
WHERE session NOT IN (SELECT value FROM json_each(:forgotten));

-- name: add_session_place
INSERT OR IGNORE INTO session_places (session, cwd, worktree, repository) VALUES (?, ?, ?, ?);

-- name: places
-- A folder's name goes with the last session that worked in it. Format 1 did not note which did.
SELECT cwd, worktree, repository FROM places
WHERE cwd NOT IN (SELECT cwd FROM session_places)
   OR cwd IN (SELECT cwd FROM session_places WHERE session NOT IN (SELECT value FROM json_each(:forgotten)));

-- name: add_place
INSERT OR IGNORE INTO places (cwd, worktree, repository) VALUES (?, ?, ?);

-- name: add_version
-- It keeps its number, unless this archive has another version of the file under it.
INSERT INTO versions (file, number, size, acquired_at)
SELECT :file, iif(total(number = :number), max(number) + 1, :number), 0, 0 FROM versions WHERE file = :file
RETURNING id;
