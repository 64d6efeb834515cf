-- name: copies
SELECT c.session, s.origin, c.author, c.at, c.current, c.page, c.slot, p.text
FROM copies AS c JOIN sessions AS s ON s.id = c.session LEFT JOIN prose AS p USING (doc)
WHERE c.id = :message AND c.author NOTNULL
ORDER BY c.current DESC, c.hash;

-- name: spill
SELECT page, slot FROM copies WHERE id = :spill AND current;

-- name: receipt
INSERT INTO context_receipts VALUES (:receipt, :topic, :client, :budget, :used, :left_out, :now);

-- name: cited
INSERT INTO context_citations VALUES (:receipt, :position, :session, :citation);
