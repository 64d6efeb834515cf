-- name: files
SELECT k.id, coalesce(e.relative, e.path)
FROM json_each(:calls) AS j
CROSS JOIN calls AS k ON k.id = j.value
CROSS JOIN edits AS e ON e.call = k.id AND e.richness = k.richness;

-- name: subagents
WITH RECURSIVE team (id) AS (
    SELECT :session
    UNION
    SELECT child.id FROM team JOIN sessions AS child ON child.claimed_parent = team.id
    WHERE child.parent NOTNULL AND child.relation = 'subagent'
)
SELECT id FROM team WHERE id != :session ORDER BY id;
