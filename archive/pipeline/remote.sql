-- name: ranges
CREATE TABLE excerpt.ranges AS SELECT * FROM main.ranges WHERE version IN (SELECT value FROM json_each(:versions));

-- name: pieces_and_blobs
CREATE TABLE excerpt.pieces AS SELECT * FROM main.pieces WHERE id IN (SELECT piece FROM excerpt.ranges);
CREATE TABLE excerpt.blobs AS SELECT * FROM main.blobs WHERE id IN (SELECT blob FROM excerpt.pieces);
CREATE UNIQUE INDEX excerpt.ranges_in_order ON ranges (version, offset);
CREATE UNIQUE INDEX excerpt.pieces_by_id ON pieces (id);
CREATE UNIQUE INDEX excerpt.blobs_by_id ON blobs (id);
