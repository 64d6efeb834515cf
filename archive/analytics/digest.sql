-- name: made
-- The subject is the first line of a commit's message, or a pull request's title, as the command line gave it.
SELECT project, kind, ref, session_id, min(nullif(subject, '')) AS subject
FROM (
    SELECT s.project, r.kind, r.ref, r.session_id, r.message_id, k.tool_name, r.first_seen_at AS occurred_at,
           r.first_seen_at AS ended_at,
           rtrim(regexp_extract(
               k.command,
               if(r.kind = 'commit', '\bcommit\b[^\n]*? -[a-z]*m ?', '\bpr create\b(?s:.*?) (?:--title|-t)[ =]')
                   || '(?:"\$\(cat <<-? ?\S+\s+)?("(?:[^"\\\n]|\\.)+|''[^''\n]+|[^\n]+)',
               1
           )) AS quoted,
           -- Where one call makes several, the command line does not say which is which.
           if(count(*) OVER (PARTITION BY r.message_id, r.kind, k.call_id) = 1, regexp_replace(quoted, '^["'']', ''), NULL)
               AS subject
    FROM session_refs AS r JOIN sessions AS s USING (session_id) LEFT JOIN tool_calls AS k ON k.message_id = r.message_id
    WHERE r.created AND r.kind IN ('commit', 'pull_request')
)
WHERE {conditions} GROUP BY ALL ORDER BY max(occurred_at) DESC, ref
