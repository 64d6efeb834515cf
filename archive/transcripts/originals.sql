-- name: versions
SELECT version FROM session_files WHERE session = ?;

-- name: attachment
SELECT a.name, a.media_type, assets.version, a.digest, a.version, a.offset, a.size
FROM attachments AS a LEFT JOIN assets ON assets.id = a.asset
WHERE a.message = ? AND a.key = ? AND (a.digest NOTNULL OR assets.id NOTNULL);
