-- name: prose
SELECT c.id, c.author, p.text FROM json_each(:messages) AS wanted
CROSS JOIN copies AS c ON c.id = wanted.value AND c.current LEFT JOIN prose AS p USING (doc)
ORDER BY wanted.key;

-- name: edits
SELECT k.message, coalesce(e.relative, e.path)
FROM calls AS k JOIN edits AS e ON e.call = k.id AND e.richness = k.richness
WHERE k.session = :session AND NOT EXISTS (SELECT 1 FROM results WHERE id = k.id AND is_error);
