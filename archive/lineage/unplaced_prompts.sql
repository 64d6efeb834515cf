-- name: lines
SELECT DISTINCT f.session, f.key, s.origin, f.data ->> 'words', f.data ->> 'cwd', f.at
FROM json_each(:sessions) AS wanted CROSS JOIN sessions AS s ON s.id = wanted.value
JOIN facts AS f ON f.kind = 'unplaced_prompt' AND f.at BETWEEN s.started_at - :before AND s.ended_at + :after
WHERE f.data ->> 'origin' = s.origin AND s.relation IS NOT 'document'
ORDER BY f.at, f.key;

-- name: sessions
SELECT cwd, started_at, ended_at FROM sessions
WHERE id IN (SELECT value FROM json_each(:sessions)) AND started_at NOTNULL;

-- name: prompts
SELECT c.id, p.text, s.cwd, c.at
FROM sessions AS s JOIN copies AS c ON c.session = s.id JOIN prose AS p USING (doc)
WHERE s.origin = :origin AND s.started_at <= :last AND s.ended_at >= :first
  AND c.current AND c.author = 'human' AND c.at BETWEEN :first AND :last;

-- name: typed
SELECT s.origin, p.text, c.at
FROM json_each(:messages) AS j CROSS JOIN copies AS c ON c.id = j.value JOIN prose AS p USING (doc)
JOIN sessions AS s ON s.id = c.session
WHERE c.author = 'human' AND c.at NOTNULL;
