-- name: versions
SELECT v.id, f.host, f.path, f.member, v.number, v.size, v.acquired_at
FROM versions AS v JOIN files AS f ON f.id = v.file ORDER BY v.id;
