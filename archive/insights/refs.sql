-- name: clear
DELETE FROM refs WHERE session = :session;

-- name: words
-- Prose, commands and linked pull requests that may name a reference. The patterns in refs.py decide.
SELECT c.id, c.at, p.text FROM copies AS c CROSS JOIN prose AS p USING (doc)
WHERE c.session = :session AND c.doc > :after_doc AND c.current AND c.author IN ('human', 'assistant')
  AND (p.text GLOB '*#[1-9]*' OR p.text GLOB '*://*/[1-9]*'
       OR p.text GLOB '*ommit*[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]*')
UNION ALL
SELECT message, at, command FROM calls
WHERE session = :session AND rowid > :after_call AND command NOTNULL
  AND (command GLOB '*#[1-9]*' OR command GLOB '*gh [pi]*[1-9]*'
       OR command GLOB '*git [src]*[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]*')
UNION ALL
SELECT NULL, at, detail FROM events WHERE session = :session AND kind = 'pr-link' AND detail NOTNULL;

-- name: outputs
-- What git and gh printed where they were asked to make something. A later part of the command may have failed.
SELECT k.id, s.origin, k.message, k.at, c.page, c.slot, k.git, k.gh AND r.is_error IS NOT 1
FROM (
    SELECT id, message, at,
           command GLOB '*git *commit*' OR command GLOB '*git cherry-pick*' OR command GLOB '*git revert*' AS git,
           command GLOB '*gh pr create*' OR command GLOB '*gh issue create*' AS gh
    FROM calls WHERE session = :session AND rowid > :after_call AND (instr(command, 'git ') OR instr(command, 'gh '))
) AS k
JOIN sessions AS s ON s.id = :session JOIN results AS r ON r.id = k.id
JOIN copies AS c ON c.doc = (SELECT doc FROM copies WHERE id = r.message AND richness = r.richness ORDER BY hash DESC)
WHERE k.git OR k.gh ORDER BY c.doc;

-- name: add
-- A call is read again when its result comes.
INSERT INTO refs (session, message, at, kind, ref, repository, url, created)
SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
EXCEPT SELECT session, message, at, kind, ref, repository, url, created FROM refs WHERE session = ?1 AND message IS ?2;
