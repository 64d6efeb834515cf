-- name: seen_files
SELECT host, path, member, signature, spot_checked, ignored_by, error FROM files WHERE member = '';

-- name: see_file
INSERT INTO files (host, path, member, signature, spot_checked, ignored_by, error)
VALUES (:host, :path, :member, :signature, :spot_checked, :ignored_by, :error)
ON CONFLICT (path, member, host) DO UPDATE
SET signature = :signature, spot_checked = :spot_checked, ignored_by = :ignored_by, error = :error
RETURNING id;

-- name: latest_version
SELECT id, number, size, path, acquired_at FROM file_versions
WHERE file = (SELECT id FROM files WHERE path = :path AND member = :member AND host = :host)
ORDER BY number DESC LIMIT 1;

-- name: versions
SELECT id, number, size, path, acquired_at FROM file_versions ORDER BY id;

-- name: version
SELECT id, number, size, path, acquired_at FROM file_versions WHERE id = ?;

-- name: add_version
INSERT INTO versions (file, number, size, acquired_at)
SELECT :file, coalesce(max(number), 0) + 1, 0, 0 FROM versions WHERE file = :file
RETURNING id;

-- name: cut_ranges
DELETE FROM ranges WHERE version = ? AND offset >= ?;

-- name: add_range
INSERT INTO ranges (version, offset, piece) VALUES (?, ?, (SELECT id FROM pieces WHERE hash = ?));

-- name: resize
UPDATE versions SET size = ?, acquired_at = ? WHERE id = ?;

-- name: meta
SELECT value FROM meta WHERE name = ?;

-- name: remember
INSERT OR IGNORE INTO meta VALUES (?, ?);

-- name: note
INSERT OR REPLACE INTO meta VALUES (?, ?);

-- name: seen_file
SELECT signature, spot_checked, ignored_by, error FROM files WHERE path = :path AND member = :member AND host = :host;

-- name: version_paths
SELECT v.id, f.path FROM versions AS v JOIN files AS f ON f.id = v.file;
