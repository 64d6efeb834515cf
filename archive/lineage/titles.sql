-- name: given_title
SELECT value, weight FROM attributes WHERE session = :session AND name = 'title';

-- name: is_merged
-- Positions repeat where a shortened file was merged with the whole one. Then only time tells what came first.
SELECT count(*) > max(position) + 1 FROM entries WHERE session = :session;

-- name: summary_title
SELECT t.title FROM copies AS c JOIN leaf_titles AS t ON t.message = c.id
WHERE EXISTS (SELECT 1 FROM leaf_titles) AND c.session = :session ORDER BY c.at DESC, c.id LIMIT 1;

-- name: own_prompts
SELECT c.doc FROM copies AS c CROSS JOIN entries AS e ON e.session = c.session AND e.id = c.id
WHERE c.session = :session AND c.author = 'human' AND c.current
ORDER BY iif(:is_merged, e.at, 0), e.position, e.at, e.id;

-- name: other_prompts
-- For a session with no prompt of its own: an inherited prompt, or the task that a subagent was given.
SELECT c.doc
FROM entries AS e JOIN copies AS c ON c.id = e.id JOIN prose AS p USING (doc)
WHERE e.session = :session AND c.current AND c.role IN ('user', 'human')
  AND (c.author = 'human' OR NOT (p.text GLOB '<*' OR p.text GLOB '# AGENTS.md*' OR p.text GLOB 'Caveat:*'
                                 OR p.text GLOB '[[]Request interrupted*'))
ORDER BY c.session != :session, iif(:is_merged, e.at, 0), e.position, e.at, e.id;

-- name: opening_text
SELECT substr(text, 1, 2000) FROM prose WHERE doc = :doc;

-- name: remove_word
DELETE FROM title_words WHERE word = ? AND session = ?;

-- name: add_word
INSERT OR IGNORE INTO title_words (word, session) VALUES (?, ?);
