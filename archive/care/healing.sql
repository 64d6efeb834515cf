-- name: uses
SELECT v.path, r.offset FROM pieces AS p JOIN ranges AS r ON r.piece = p.id JOIN file_versions AS v ON v.id = r.version
WHERE p.hash = ?;

-- name: files
SELECT path, path || iif(member = '', '', '/' || member) FROM files WHERE id IN (SELECT file FROM versions);

-- name: stand_in
-- `original` stays unset, so that a file which turns up with the lost bytes becomes a new version.
UPDATE ranges SET piece = (SELECT id FROM pieces WHERE hash = ?1) WHERE piece = (SELECT id FROM pieces WHERE hash = ?2);
