-- name: echoes
-- Calls to Threadkeep, and their results. The condition is that of the index calls_to_threadkeep.
WITH asked AS (SELECT id, message FROM calls WHERE instr(name, 'threadkeep') OR instr(command, 'threadkeep '))
SELECT message FROM asked UNION ALL SELECT results.message FROM asked JOIN results USING (id)

-- name: candidates
SELECT d.doc, c.id, c.session, coalesce(c.author, 'tool'),
       CASE
           WHEN c.id IN ({echoes}) THEN 'echo'
           WHEN c.author != 'assistant' OR d.author ISNULL THEN coalesce(d.author, 'tool')
           WHEN d.page ISNULL OR EXISTS (SELECT 1 FROM prose WHERE doc = d.doc) THEN 'answer'
           ELSE 'work'
       END,
       d.richness & 0xFFFFFFFF, c.at
FROM json_each(:docs) AS wanted CROSS JOIN copies AS d ON d.doc = wanted.value {message_of}
CROSS JOIN sessions AS s ON s.id = c.session
WHERE TRUE{conditions};

-- name: count_docs
SELECT docs FROM progress;

-- name: count_sessions
SELECT count(*) FROM sessions;

-- name: sessions
SELECT id, messages,
       relation IS 'subagent' OR (prompts = 0 AND relation IS NOT 'document')
           OR EXISTS (SELECT 1 FROM attributes WHERE session = sessions.id AND name = 'run_by' AND value = 'program')
FROM sessions WHERE id IN (SELECT value FROM json_each(:sessions));

-- name: first_message
-- The entries are sorted before they are joined, so the join ends at the first that will do.
SELECT c.id, c.at
FROM (SELECT id, position FROM entries WHERE session = :titled ORDER BY position, id LIMIT -1) AS e
CROSS JOIN sessions AS s ON s.id = :titled
CROSS JOIN copies AS c ON c.id = e.id AND c.current AND c.session = s.id
WHERE TRUE{conditions}
ORDER BY e.position, e.id LIMIT 1;
