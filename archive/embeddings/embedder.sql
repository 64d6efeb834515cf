-- name: through
SELECT through FROM walks WHERE model = ? AND generation = ?;

-- name: owed
SELECT count(*) FROM copies JOIN prose USING (doc) WHERE doc > ? AND author IN ('human', 'assistant');

-- name: prose_after
SELECT doc, text FROM copies JOIN prose USING (doc) WHERE doc > ? AND author IN ('human', 'assistant') ORDER BY doc;

-- name: has_vector
SELECT 1 FROM vectors WHERE model = ? AND hash = ?;

-- name: add_vector
INSERT OR IGNORE INTO vectors (model, hash, vector) VALUES (?, ?, ?);

-- name: advance
INSERT INTO walks (model, generation, through) VALUES (?, ?, ?)
ON CONFLICT DO UPDATE SET through = max(through, excluded.through) RETURNING id;

-- name: add_passage
INSERT OR IGNORE INTO passages SELECT ?, ?, ?, id FROM vectors WHERE model = ? AND hash = ?;

-- name: drop_walks
DELETE FROM passages WHERE walk IN (SELECT id FROM walks WHERE generation NOT IN (SELECT value FROM json_each(:kept)));
DELETE FROM walks WHERE generation NOT IN (SELECT value FROM json_each(:kept));

-- name: hashes
SELECT id, hash FROM vectors;

-- name: drop_vector
DELETE FROM vectors WHERE id = ?;
