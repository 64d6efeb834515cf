-- name: title
SELECT title FROM sessions WHERE id = :session;

-- name: first_prompt
-- A bare command such as /clear says nothing of the session.
-- The prompts are sorted before they are joined, so only the first few are read.
SELECT substr(p.text, 1, 1000)
FROM (
    SELECT c.doc, e.position, e.at, e.id FROM copies AS c CROSS JOIN entries AS e ON e.session = c.session AND e.id = c.id
    WHERE c.session = :session AND c.doc > :after_doc AND c.author = 'human' AND c.current
      AND NOT EXISTS (SELECT 1 FROM side_entries WHERE session = :session AND id = c.id)
    ORDER BY e.position, e.at, e.id LIMIT -1
) AS prompt CROSS JOIN prose AS p USING (doc)
WHERE NOT (p.text GLOB '/*' AND NOT p.text GLOB '* *')
ORDER BY prompt.position, prompt.at, prompt.id LIMIT 1;

-- name: last_answer
SELECT substr(text, 1, 1000) FROM prose WHERE doc = (
    SELECT c.doc
    FROM copies AS c CROSS JOIN prose USING (doc) CROSS JOIN entries AS e ON e.session = c.session AND e.id = c.id
    WHERE c.session = :session AND c.author = 'assistant' AND c.current AND c.doc > :after_doc
      AND NOT EXISTS (SELECT 1 FROM side_entries WHERE session = :session AND id = c.id)
    ORDER BY e.position DESC, e.at DESC, e.id LIMIT 1
);

-- name: store_profile
INSERT OR REPLACE INTO profiles (session, human, assistant, tool, injected, active, latency, model, summary)
VALUES (:session, :human, :assistant, :tool, :injected, :active, :latency, :model, :summary);

-- name: clear_tags
DELETE FROM suggested_tags WHERE session = :session;

-- name: add_tag
INSERT INTO suggested_tags (session, tag) VALUES (:session, :tag);
