-- name: sources
SELECT count(DISTINCT file), coalesce(sum(size), 0), (SELECT coalesce(sum(stored_size), 0) FROM blobs),
       (SELECT count(*) FROM files WHERE error NOTNULL AND ignored_by ISNULL)
FROM versions;

-- name: last_backup
SELECT max(began_at) FROM backups WHERE finished AND substr(folder, 1, length(:inside)) != :inside;

-- name: origins
SELECT origin, count(*), sum(messages), max(ended_at) FROM sessions
WHERE relation IS NOT 'document' GROUP BY origin ORDER BY origin;

-- name: problems
SELECT (SELECT count(*) FROM problems)
     + (SELECT count(*) FROM sessions WHERE claimed_parent NOTNULL AND parent ISNULL)
     + (SELECT count(*) FROM unread_history);
