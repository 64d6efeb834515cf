-- name: files_not_kept_whole
SELECT path FROM files WHERE ignored_by ISNULL AND error ISNULL AND id NOT IN (SELECT file FROM versions)
UNION
SELECT f.path FROM files AS f JOIN versions AS v ON v.file = f.id
WHERE v.id IN (SELECT version FROM ranges WHERE original NOTNULL);
