-- name: pairings
SELECT j.value, k.message, r.message, (r.at - k.at) / 1e6
FROM json_each(:calls) AS j LEFT JOIN calls AS k ON k.id = j.value LEFT JOIN results AS r ON r.id = j.value;

-- name: owner
SELECT s.id, s.origin FROM copies AS c JOIN sessions AS s ON s.id = c.session
WHERE c.id = :message AND c.current AND c.author NOTNULL;

-- name: is_side
SELECT 1 FROM side_entries WHERE session = :session AND id = :message;

-- name: human_among
SELECT c.id, c.doc FROM json_each(:messages) AS j JOIN copies AS c ON c.id = j.value WHERE c.current AND c.author = 'human';

-- name: opening
SELECT substr(text, 1, 160) FROM prose WHERE doc = :doc;

-- name: origins
SELECT origin FROM sessions WHERE relation IS NOT 'document' GROUP BY origin ORDER BY count(*) DESC, origin;

-- name: projects
SELECT project FROM sessions WHERE project NOTNULL AND relation IS NOT 'document'
GROUP BY project ORDER BY count(*) DESC, project LIMIT 1000;

-- name: models
SELECT model FROM copies WHERE model NOTNULL GROUP BY model ORDER BY count(*) DESC, model LIMIT 1000;

-- name: tools
SELECT name FROM calls WHERE name NOTNULL GROUP BY name ORDER BY count(*) DESC, name LIMIT 1000;
