-- name: score
-- What people and models said counts for more than what tools printed.
bm25(words, 1.0, 3.0, 1.5)

-- name: best
-- Joining every match to its message would add half to the cost of a common word, so ties are left open here.
SELECT rowid AS doc, {score} AS score FROM words WHERE words MATCH :match ORDER BY score LIMIT :limit

-- name: message_of
-- `c` is the message that copy `d` is found as: its current copy, and for a side file, the result that it belongs to.
CROSS JOIN copies AS c ON c.doc = iif(d.current AND d.author NOTNULL, d.doc, (
    SELECT doc FROM copies WHERE current AND id = coalesce(
        (SELECT message FROM spills WHERE id = d.id AND EXISTS (SELECT 1 FROM copies WHERE id = spills.message)), d.id
    )
))

-- name: order
-- No rowid has a say, so the order in which files arrived has none.
ORDER BY score, c.at DESC, c.id, d.current DESC, d.hash

-- name: best_where
SELECT d.doc, {score} AS score
FROM words CROSS JOIN copies AS d ON d.doc = words.rowid {message_of}
CROSS JOIN sessions AS s ON s.id = c.session
WHERE words MATCH :match{conditions}
{order} LIMIT :limit

-- name: matches
SELECT c.id, s.id, coalesce(c.author, 'tool'), c.at, -r.score, d.doc
FROM ({best}) AS r CROSS JOIN copies AS d USING (doc) {message_of}
LEFT JOIN sessions AS s ON s.id = c.session
{order};

-- name: notes
-- Each note stands in for a message, so that the same conditions apply.
SELECT coalesce(c.id, (
           SELECT e.id FROM entries AS e JOIN copies AS m ON m.id = e.id WHERE e.session = s.id
           ORDER BY e.position, e.id LIMIT 1
       )),
       s.id, c.author, c.at, -c.score, c.note
FROM (
    SELECT key, value ->> 0 AS note, value ->> 1 AS session, value ->> 2 AS id, value ->> 3 AS at, value ->> 4 AS score,
           'note' AS author, NULL AS model
    FROM json_each(:notes)
) AS c
CROSS JOIN sessions AS s ON s.id = c.session
WHERE TRUE{conditions}
ORDER BY c.key LIMIT :limit;

-- name: add_text
INSERT INTO words (rowid, prose) VALUES (?, ?);
