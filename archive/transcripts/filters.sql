-- name: origin
s.origin = lower(:origin)

-- name: project
s.project IN (SELECT value FROM json_each(:project))

-- name: message_since
c.at >= :since

-- name: session_since
s.ended_at >= :since

-- name: message_until
c.at <= :until

-- name: session_until
s.started_at <= :until

-- name: message_author
coalesce(c.author, 'tool') = :author

-- name: session_author
EXISTS (SELECT 1 FROM copies WHERE session = s.id AND current AND author = :author)

-- name: message_model
instr(lower(c.model), lower(:model))

-- name: session_model
EXISTS (SELECT 1 FROM copies WHERE session = s.id AND current AND instr(lower(model), lower(:model)))

-- name: message_tool
coalesce((SELECT message FROM spills WHERE id = c.id AND c.author ISNULL), c.id) IN (
    SELECT message FROM calls WHERE name = :tool COLLATE NOCASE
    UNION ALL
    SELECT r.message FROM calls AS k JOIN results AS r USING (id) WHERE k.name = :tool COLLATE NOCASE
)

-- name: session_tool
EXISTS (SELECT 1 FROM calls WHERE session = s.id AND name = :tool COLLATE NOCASE)

-- name: host
s.id IN (SELECT session FROM session_files JOIN receipt_files USING (version) WHERE host = :host COLLATE NOCASE)

-- name: message_failed
coalesce((SELECT message FROM spills WHERE id = c.id AND c.author ISNULL), c.id) IN (
    SELECT message FROM results WHERE is_error
    UNION ALL
    SELECT k.message FROM results AS r CROSS JOIN calls AS k USING (id) WHERE r.is_error
)

-- name: session_failed
EXISTS (SELECT 1 FROM calls AS k JOIN results AS r USING (id) WHERE k.session = s.id AND r.is_error)

-- name: session_session
coalesce(s.root, s.id) IN (SELECT coalesce(root, id) FROM sessions WHERE id IN (SELECT value FROM json_each(:session)))

-- name: session_among
s.id IN (SELECT value FROM json_each(:{name}))

-- name: with_subagents
WITH RECURSIVE team (id) AS (
    SELECT value FROM json_each(?)
    UNION
    SELECT child.id FROM team JOIN sessions AS child ON child.claimed_parent = team.id
    WHERE child.parent NOTNULL AND child.relation IN ('subagent', 'compaction')
)
SELECT json_group_array(id) FROM team

-- name: message_among
c.session IN (SELECT value FROM json_each(:{name}_team)) OR c.id IN (
    SELECT id FROM entries WHERE session IN (SELECT value FROM json_each(:{name}))
    UNION ALL
    SELECT value FROM json_each(:{name}_uncopied)
)

-- name: continuations
SELECT id FROM sessions WHERE id IN (SELECT value FROM json_each(?)) AND base NOTNULL;

-- name: projects
SELECT DISTINCT project FROM sessions WHERE project NOTNULL;
