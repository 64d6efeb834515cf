-- name: attach
ATTACH :path AS meaning;

-- name: walk
SELECT id FROM meaning.walks WHERE model = :model AND generation = :generation;

-- name: passages
SELECT v.vector, c.id, c.doc, p.start
FROM meaning.passages AS p CROSS JOIN copies AS c USING (doc) CROSS JOIN sessions AS s ON s.id = c.session
CROSS JOIN meaning.vectors AS v ON v.id = p.vector
WHERE p.walk = :walk{conditions}

-- name: hit
SELECT c.id, s.id, s.native_id, s.origin, s.title, s.project, c.author, c.at, p.text
FROM copies AS c JOIN sessions AS s ON s.id = c.session JOIN prose AS p USING (doc) WHERE c.doc = :doc;

-- name: of_session
SELECT v.vector
FROM entries AS e CROSS JOIN copies AS c ON c.id = e.id AND c.current
CROSS JOIN meaning.passages AS p ON p.walk = :walk AND p.doc = c.doc
CROSS JOIN meaning.vectors AS v ON v.id = p.vector
WHERE e.session = :like;

-- name: of_others
SELECT v.vector, s.id
FROM sessions AS s CROSS JOIN copies AS own ON own.session = s.id AND own.current
CROSS JOIN meaning.passages AS p ON p.walk = :walk AND p.doc = own.doc
CROSS JOIN meaning.vectors AS v ON v.id = p.vector
WHERE coalesce(s.root, s.id) != (SELECT coalesce(root, id) FROM sessions WHERE id = :like){conditions}
