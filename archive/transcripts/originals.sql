-- name: versions
-- `is_shared` marks a subagent's parent's file, which may repeat the subagent's lines.
SELECT f.version, r.source,
       EXISTS (
           SELECT 1 FROM sessions AS s JOIN session_files AS p ON p.session = s.parent AND p.version = f.version
           WHERE s.id = f.session AND s.relation = 'subagent'
       ) AS is_shared
FROM session_files AS f LEFT JOIN receipts AS r USING (version)
WHERE f.session = :session;

-- name: attachment
SELECT a.name, a.media_type, assets.version, a.digest, a.version, a.offset, a.size
FROM attachments AS a LEFT JOIN assets ON assets.id = a.asset
WHERE a.message = :message AND a.key = :key AND (a.digest NOTNULL OR assets.id NOTNULL);
