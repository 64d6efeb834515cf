-- name: is_forgotten
SELECT 1 FROM forgotten WHERE session = :session;

-- name: set_tag
INSERT INTO tags VALUES (:session, :tag, :source, :now)
ON CONFLICT (session, tag) DO UPDATE SET source = excluded.source, set_at = excluded.set_at
WHERE source != excluded.source AND (source, excluded.source) != ('user', 'accepted');

-- name: remove_tag
DELETE FROM tags WHERE session = :session AND tag = :tag AND source != 'rejected';

-- name: remove_verdicts
DELETE FROM tags WHERE session = :session AND source != 'user';

-- name: set_star
INSERT OR IGNORE INTO stars VALUES (:session, :now);

-- name: unset_star
DELETE FROM stars WHERE session = :session;

-- name: set_title
INSERT OR REPLACE INTO titles VALUES (:session, :value, :now);

-- name: unset_title
DELETE FROM titles WHERE session = :session;

-- name: set_summary
INSERT OR REPLACE INTO summaries VALUES (:session, :value, :now);

-- name: unset_summary
DELETE FROM summaries WHERE session = :session;

-- name: tags_of
SELECT tag, source FROM tags WHERE session = :session ORDER BY tag;

-- name: marks_of
SELECT EXISTS (SELECT 1 FROM stars WHERE session = :session),
       (SELECT title FROM titles WHERE session = :session),
       (SELECT summary FROM summaries WHERE session = :session);

-- name: tag_counts
SELECT tag, count(*) AS uses FROM tags WHERE source != 'rejected' GROUP BY tag ORDER BY uses DESC, tag;

-- name: titles
SELECT session, title FROM titles;

-- name: tags
SELECT session, tag FROM tags WHERE source != 'rejected' ORDER BY session, tag;

-- name: with_tag
SELECT session FROM tags WHERE tag = :name AND source != 'rejected';

-- name: with_starred
SELECT session FROM stars;

-- name: with_author
SELECT session FROM notes;

-- name: with_collection
SELECT session FROM collection_members WHERE collection = :name;

-- name: is_collection
SELECT 1 FROM collections WHERE name = :name;

-- name: notes
SELECT id, session, message, created_at, text FROM notes;

-- name: suggested
-- This runs on index.db.
SELECT tag FROM suggested_tags WHERE session = :session ORDER BY tag;
