-- name: copies
SELECT c.id, c.session, s.origin, c.author, c.at, c.current, c.page, c.slot, p.text
FROM copies AS c JOIN sessions AS s ON s.id = c.session LEFT JOIN prose AS p USING (doc)
WHERE c.id = :message AND c.author NOTNULL
ORDER BY c.current DESC, c.hash;

-- name: neighbours
-- The other messages of its session, nearest first.
SELECT c.id, c.session, s.origin, c.author, c.at, c.current, c.page, c.slot, p.text
FROM entries AS cited JOIN entries AS e ON e.session = cited.session AND e.id != cited.id
JOIN copies AS c ON c.id = e.id JOIN sessions AS s ON s.id = c.session LEFT JOIN prose AS p USING (doc)
WHERE cited.session = (SELECT session FROM copies WHERE id = :message) AND cited.id = :message AND c.author NOTNULL
ORDER BY abs(e.position - cited.position), c.current DESC, c.doc;

-- name: former_blocks
SELECT session, at, data FROM facts WHERE kind = 'former_blocks' AND key = :key;

-- name: spill
SELECT page, slot FROM copies WHERE id = :spill AND current;

-- name: receipt
INSERT INTO context_receipts VALUES (:receipt, :topic, :client, :budget, :used, :left_out, :now);

-- name: cited
INSERT INTO context_citations VALUES (:receipt, :position, :session, :citation);
