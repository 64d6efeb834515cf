-- name: through
SELECT through FROM walks WHERE model = :model AND generation = :generation;

-- name: pending
SELECT count(*) FROM copies JOIN prose USING (doc) WHERE doc > :after AND author IN ('human', 'assistant');

-- name: prose_after
SELECT doc, text FROM copies JOIN prose USING (doc)
WHERE doc > :after AND author IN ('human', 'assistant') ORDER BY doc;

-- name: has_vector
SELECT 1 FROM vectors WHERE model = :model AND hash = :hash;

-- name: add_vector
INSERT OR IGNORE INTO vectors (model, hash, vector) VALUES (:model, :hash, :vector);

-- name: advance
INSERT INTO walks (model, generation, through) VALUES (:model, :generation, :through)
ON CONFLICT DO UPDATE SET through = max(through, excluded.through) RETURNING id;

-- name: add_passage
INSERT OR IGNORE INTO passages SELECT :walk, :doc, :start, id FROM vectors WHERE model = :model AND hash = :hash;

-- name: drop_walks
DELETE FROM passages WHERE walk IN (SELECT id FROM walks WHERE generation NOT IN (SELECT value FROM json_each(:kept)));
DELETE FROM walks WHERE generation NOT IN (SELECT value FROM json_each(:kept));

-- name: hashes
SELECT id, hash FROM vectors;

-- name: drop_vector
DELETE FROM vectors WHERE id = :id;
