-- name: candidates
-- A side file of tool output stands for the result that it belongs to.
SELECT c.session, c.id, c.author
FROM words CROSS JOIN copies AS d ON d.doc = words.rowid
CROSS JOIN copies AS c ON c.id = coalesce((SELECT message FROM spills WHERE id = d.id), d.id) AND c.current
CROSS JOIN sessions AS s ON s.id = c.session
WHERE words MATCH :match AND c.author != 'assistant'{conditions}
ORDER BY c.at DESC, c.id;

-- name: calls
-- What Threadkeep itself was asked, and answered, only repeats other sessions.
SELECT k.id, k.message, k.at, k.name, k.command, k.path, r.message, r.is_error, r.refused,
       EXISTS (SELECT 1 FROM edits WHERE call = k.id AND richness = k.richness)
FROM calls AS k JOIN results AS r USING (id)
WHERE k.session = :session
  AND NOT (instr(coalesce(k.name, ''), 'threadkeep') OR instr(coalesce(k.command, ''), 'threadkeep '))
ORDER BY k.at, k.rowid;

-- name: edits
SELECT coalesce(e.relative, e.path), e.diff
FROM calls AS k JOIN edits AS e ON e.call = k.id AND e.richness = k.richness WHERE k.id = :call;

-- name: body
SELECT c.page, c.slot, p.text, c.at FROM copies AS c LEFT JOIN prose AS p USING (doc) WHERE c.id = :id AND c.current;

-- name: next_prompt_at
SELECT min(at) FROM copies WHERE session = :session AND current AND author = 'human' AND at > :after;

-- name: origin
SELECT origin FROM sessions WHERE id = :session;
