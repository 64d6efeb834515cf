-- name: with_relatives
-- Relatives have the same root, or hold a message in common.
WITH RECURSIVE members AS MATERIALIZED (SELECT id, coalesce(root, id) AS root, messages, started_at, ended_at FROM sessions),
links AS MATERIALIZED (
    SELECT DISTINCT one.root AS root, another.root AS other
    FROM overlaps AS o JOIN members AS one ON one.id = o.session JOIN members AS another ON another.id = o.other
),
roots (root) AS (
    SELECT root FROM members
    WHERE (:sessions ISNULL OR id IN (SELECT value FROM json_each(:sessions)))
      AND (
          (:since ISNULL OR ended_at >= :since) AND (:until ISNULL OR started_at <= :until)
          OR id IN (SELECT session FROM usage WHERE at >= ifnull(:since, at) AND at <= ifnull(:until, at))
      )
    UNION SELECT links.other FROM roots JOIN links USING (root)
)
SELECT id, messages FROM members WHERE root IN roots;

-- name: all_messages
SELECT total(messages) FROM sessions;

-- name: rows_of_copies
session IN ({sessions})

-- name: rows_of_entries
session IN ({sessions})

-- name: rows_of_calls
session IN ({sessions})

-- name: rows_of_usage
session IN ({sessions})

-- name: rows_of_events
session IN ({sessions})

-- name: rows_of_prose
doc IN (SELECT doc FROM copies WHERE session IN ({sessions}))

-- name: rows_of_results
id IN (SELECT id FROM calls WHERE session IN ({sessions}))

-- name: rows_of_edits
call IN (SELECT id FROM calls WHERE session IN ({sessions}))
