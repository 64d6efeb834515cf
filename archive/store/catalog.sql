-- name: seen_files
SELECT host, path, signature, ignored_by, error FROM files WHERE member = '';

-- name: see_file
INSERT INTO files (host, path, member, signature, ignored_by, error)
VALUES (:host, :path, :member, :signature, :ignored_by, :error)
ON CONFLICT (path, member, host) DO UPDATE
SET signature = :signature, ignored_by = :ignored_by, error = :error
RETURNING id;

-- name: latest_version
SELECT id, number, size, path, acquired_at FROM file_versions
WHERE file = (SELECT id FROM files WHERE path = :path AND member = :member AND host = :host)
ORDER BY number DESC LIMIT 1;

-- name: versions
SELECT id, number, size, path, acquired_at FROM file_versions ORDER BY id;

-- name: version
SELECT id, number, size, path, acquired_at FROM file_versions WHERE id = :version;

-- name: add_version
INSERT INTO versions (file, number, size, acquired_at)
SELECT :file, coalesce(max(number), 0) + 1, 0, 0 FROM versions WHERE file = :file
RETURNING id;

-- name: cut_ranges
DELETE FROM ranges WHERE version = :version AND offset >= :start;

-- name: add_range
INSERT INTO ranges (version, offset, piece, original)
VALUES (:version, :offset, (SELECT id FROM pieces WHERE hash = :hash), :original);

-- name: resize
UPDATE versions SET size = :size, acquired_at = :now WHERE id = :version;

-- name: meta
SELECT value FROM meta WHERE name = :name;

-- name: remember
INSERT OR IGNORE INTO meta VALUES (:name, :value);

-- name: note
INSERT OR REPLACE INTO meta VALUES (:name, :value);

-- name: seen_file
SELECT signature, ignored_by, error FROM files WHERE path = :path AND member = :member AND host = :host;

-- name: warnings
SELECT host, path, member, error FROM files WHERE error NOTNULL AND signature NOTNULL AND ignored_by ISNULL ORDER BY path;

-- name: version_paths
SELECT v.id, f.path FROM versions AS v JOIN files AS f ON f.id = v.file;

-- name: drop_file
DELETE FROM files WHERE path = :path AND member = '' AND host = :host;

-- name: files_under
SELECT 1 FROM files WHERE path > :folder AND path < :folder || char(1114111) LIMIT 1;

-- name: add_change
INSERT INTO changes (digest) VALUES (:digest);

-- name: last_change
SELECT id, digest FROM changes ORDER BY id DESC LIMIT 1;

-- name: prune_changes
DELETE FROM changes WHERE id < (SELECT max(id) FROM changes) - :kept;

-- name: largest_before
SELECT earlier.id FROM versions AS v JOIN versions AS earlier ON earlier.file = v.file AND earlier.number < v.number
WHERE v.id = :version ORDER BY earlier.size DESC, earlier.number LIMIT :limit;

-- name: versions_of
SELECT id FROM versions WHERE file = (SELECT id FROM files WHERE path = :path AND member = :member AND host = :host)
ORDER BY number DESC;

-- name: database_check
SELECT detectors, checked_at, loose_rows FROM database_checks
WHERE file = (SELECT id FROM files WHERE path = :path AND member = :member AND host = :host);

-- name: note_database_check
INSERT OR REPLACE INTO database_checks (file, detectors, checked_at, loose_rows)
VALUES (:file, :detectors, :checked_at, :loose_rows);

-- name: database_sessions
SELECT session, stamp, digest FROM database_sessions
WHERE file = (SELECT id FROM files WHERE path = :path AND member = :member AND host = :host);

-- name: note_database_session
-- A session whose rows are the same keeps its log.
INSERT INTO database_sessions (file, session, stamp, digest, version, size, log)
VALUES (:file, :session, :stamp, :digest, :version, :size, :log)
ON CONFLICT DO UPDATE
SET stamp = :stamp, digest = :digest,
    version = iif(digest = :digest, version, :version),
    size = iif(digest = :digest, size, :size),
    log = iif(digest = :digest, log, :log);

-- name: session_log
SELECT s.version, s.log FROM database_sessions AS s JOIN versions AS v ON v.id = s.version AND v.size = s.size
WHERE s.session = :session
  AND s.file = (SELECT id FROM files WHERE path = :path AND member = :member AND host = :host);
