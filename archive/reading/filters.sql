-- name: origin
s.origin = :origin

-- name: project
s.project = :project COLLATE NOCASE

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
EXISTS (SELECT 1 FROM copies WHERE session = s.id AND author = :author)

-- name: message_model
instr(lower(c.model), lower(:model))

-- name: session_model
EXISTS (SELECT 1 FROM copies WHERE session = s.id AND instr(lower(model), lower(:model)))

-- name: message_tool
coalesce((SELECT message FROM spills WHERE id = c.id AND c.author ISNULL), c.id) IN (
    SELECT message FROM calls WHERE name = :tool COLLATE NOCASE
    UNION ALL
    SELECT r.message FROM calls AS k JOIN results AS r USING (id) WHERE k.name = :tool COLLATE NOCASE
)

-- name: session_tool
EXISTS (SELECT 1 FROM calls WHERE session = s.id AND name = :tool COLLATE NOCASE)

-- name: message_session
c.session = :session OR EXISTS (SELECT 1 FROM entries WHERE session = :session AND id = c.id)

-- name: session_session
s.root = (SELECT root FROM sessions WHERE id = :session)

-- name: tag
s.id IN (SELECT value FROM json_each(:tag))

-- name: starred
s.id IN (SELECT value FROM json_each(:starred))
