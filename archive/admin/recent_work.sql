-- name: latest
-- Two repositories may have one name, so a session that is known to be in another is left out.
WITH latest AS (
    SELECT id, ended_at FROM sessions
    WHERE (
            cwd = :folder OR repository = :repository
            OR (project = :project AND (repository ISNULL OR :repository ISNULL))
        )
        AND prompts > 0 AND relation IS NOT 'subagent' AND native_id IS NOT :own_session
    ORDER BY ended_at DESC, id LIMIT :limit
)
SELECT id, (
    SELECT p.text FROM copies AS c JOIN prose AS p USING (doc)
    WHERE c.session = latest.id AND c.current AND c.author = 'assistant'
      AND NOT EXISTS (SELECT 1 FROM side_entries WHERE session = c.session AND id = c.id)
    ORDER BY c.at DESC, c.doc DESC LIMIT 1
)
FROM latest ORDER BY ended_at DESC, id;
