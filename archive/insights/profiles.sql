-- name: messages
SELECT at, author, model FROM copies WHERE session = ? AND current AND author NOTNULL;

-- name: title
SELECT title FROM sessions WHERE id = ?;

-- name: first_prompt
-- A bare command such as /clear says nothing of the session.
SELECT substr(p.text, 1, 1000)
FROM copies AS c CROSS JOIN entries AS e ON e.session = c.session AND e.id = c.id JOIN prose AS p USING (doc)
WHERE c.session = ?1 AND c.author = 'human' AND c.current AND NOT (p.text GLOB '/*' AND NOT p.text GLOB '* *')
  AND NOT EXISTS (SELECT 1 FROM side_entries WHERE session = ?1 AND id = c.id)
ORDER BY e.position, e.at, e.id LIMIT 1;

-- name: last_answer
SELECT substr(text, 1, 1000) FROM prose WHERE doc = (
    SELECT c.doc
    FROM copies AS c CROSS JOIN prose USING (doc) CROSS JOIN entries AS e ON e.session = c.session AND e.id = c.id
    WHERE c.session = ?1 AND c.author = 'assistant' AND c.current AND (c.at ISNULL OR c.at >= ?2)
      AND NOT EXISTS (SELECT 1 FROM side_entries WHERE session = ?1 AND id = c.id)
    ORDER BY e.position DESC, e.at DESC, e.id LIMIT 1
);

-- name: profile
INSERT OR REPLACE INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: clear_tags
DELETE FROM suggested_tags WHERE session = ?;

-- name: tag
INSERT INTO suggested_tags VALUES (?, ?);
