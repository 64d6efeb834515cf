-- name: owed
SELECT id FROM sessions WHERE changes != settled;

-- name: count_owed
SELECT count(*) FROM sessions WHERE changes != settled;

-- name: attributes
SELECT name, value, weight FROM attributes WHERE session = ?;

-- name: cwd_of
SELECT value FROM attributes WHERE session = ? AND name = 'cwd';

-- name: before
SELECT content_hash, claimed_parent, EXISTS (SELECT 1 FROM side_entries WHERE session = ?1) FROM sessions WHERE id = ?1;

-- name: own_messages
SELECT id, hash FROM copies WHERE session = ? AND current AND author NOTNULL ORDER BY id;

-- name: held_messages
SELECT c.id, c.hash FROM entries AS e JOIN copies AS c ON c.id = e.id WHERE e.session = ? AND c.current ORDER BY e.id;

-- name: layout
-- Whether positions repeat, as where a shortened file was merged with the whole: then only time tells what came first.
-- The rest is a checksum of the entries' order.
SELECT count(*) > max(position) + 1, count(*), total(position * (id % 1009)), total(depth) FROM entries WHERE session = ?;

-- name: span
SELECT min(at), max(at), sum(author = 'human'), total(at % 1000003) FROM copies WHERE session = ? AND current;

-- name: last_entry_time
SELECT max(at) FROM entries WHERE session = ?;

-- name: usage_figures
SELECT count(*), total(input), total(cache_read), total(cache_write), total(output), total(final),
       (SELECT count(*) FROM events WHERE session = ?1)
FROM usage WHERE session = ?1;

-- name: leaf_title
SELECT t.title FROM copies AS c JOIN leaf_titles AS t ON t.message = c.id
WHERE EXISTS (SELECT 1 FROM leaf_titles) AND c.session = ? ORDER BY c.at DESC, c.id LIMIT 1;

-- name: first_prompt
-- A bare command such as /clear says nothing of the session, so it is the title only if nothing else was typed.
SELECT substr(p.text, 1, 2000)
FROM copies AS c JOIN entries AS e ON e.session = c.session AND e.id = c.id JOIN prose AS p USING (doc)
WHERE c.session = ?1 AND c.author = 'human' AND c.current
ORDER BY p.text GLOB '/*' AND NOT p.text GLOB '* *', iif(?2, e.at, 0), e.position, e.at, e.id LIMIT 1;

-- name: first_words
-- With no prompt of its own: an inherited prompt, or the task that a subagent was given.
SELECT substr(p.text, 1, 2000)
FROM entries AS e JOIN copies AS c ON c.id = e.id JOIN prose AS p USING (doc)
WHERE e.session = ?1 AND c.current AND c.role IN ('user', 'human')
  AND (c.author = 'human' OR NOT (p.text GLOB '<*' OR p.text GLOB '# AGENTS.md*' OR p.text GLOB 'Caveat:*'
                                 OR p.text GLOB '[[]Request interrupted*'))
ORDER BY c.session != ?1, iif(?2, e.at, 0), e.position, e.at, e.id LIMIT 1;

-- name: clear_sides
DELETE FROM side_entries WHERE session = ?;

-- name: add_side
INSERT INTO side_entries VALUES (?, ?);

-- name: settle
UPDATE sessions
SET settled = changes, content_hash = ?2, input_hash = ?3,
    parent = iif(claimed_parent IS ?4, parent, NULL), root = iif(claimed_parent IS ?4, coalesce(root, id), id),
    claimed_parent = ?4, relation = ?5, spawned_by = ?6, base = ?7, leaf = ?8, agent = ?9, title = ?10, cwd = ?11,
    project = ?12, repository = ?13, worktree = ?14, branch = ?15, repository_url = ?16, started_at = ?17,
    ended_at = ?18, messages = ?19, prompts = ?20
WHERE id = ?1;
