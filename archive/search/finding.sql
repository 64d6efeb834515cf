-- name: ranked
-- What people and models said counts for more than what tools printed.
SELECT rowid AS doc, bm25(words, 3.0, 1.5, 1.0) AS score FROM words WHERE words MATCH :match
ORDER BY score LIMIT :limit

-- name: ranked_where
SELECT c.doc, bm25(words, 3.0, 1.5, 1.0) AS score
FROM words CROSS JOIN copies AS c ON c.doc = words.rowid CROSS JOIN sessions AS s ON s.id = c.session
WHERE words MATCH :match{conditions}
ORDER BY score LIMIT :limit

-- name: hits
-- A side file of tool output is found as the message that it belongs to.
SELECT coalesce(m.id, c.id) AS message, s.id, s.native_id, s.origin, s.title, s.project, c.author,
       coalesce(m.at, c.at), r.score, c.page, c.slot, p.text
FROM ({ranked}) AS r
JOIN copies AS c USING (doc)
LEFT JOIN spills ON spills.id = c.id
LEFT JOIN copies AS m ON m.id = spills.message AND m.current
LEFT JOIN sessions AS s ON s.id = coalesce(m.session, c.session)
LEFT JOIN prose AS p ON p.doc = c.doc
ORDER BY r.score, message;
