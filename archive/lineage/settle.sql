-- name: pending
SELECT id FROM sessions WHERE changes != settled;

-- name: count_pending
SELECT count(*) FROM sessions WHERE changes != settled;

-- name: attributes
SELECT name, value FROM attributes WHERE session = :session;

-- name: cwd
SELECT value FROM attributes WHERE session = :session AND name = 'cwd';

-- name: latest_text
-- Each text that a document has had is one message. Its revision says when it was last seen, and `at` when first.
SELECT id FROM copies WHERE session = :session AND current ORDER BY revision DESC, at DESC, id LIMIT 1;

-- name: before
SELECT content_hash, claimed_parent, EXISTS (SELECT 1 FROM side_entries WHERE session = :session)
FROM sessions WHERE id = :session;

-- name: own_messages
SELECT id, hash FROM copies WHERE session = :session AND current AND author NOTNULL ORDER BY id;

-- name: held_messages
SELECT c.id, c.hash FROM entries AS e JOIN copies AS c ON c.id = e.id
WHERE e.session = :session AND c.current ORDER BY e.id;

-- name: layout
-- Positions repeat where a shortened file was merged with the whole one. Then only time tells what came first.
-- The other columns are a checksum of the entries' order.
SELECT count(*) > max(position) + 1 AS is_merged, count(*), total(position * (id % 1009)), total(depth)
FROM entries WHERE session = :session;

-- name: span
SELECT min(at), max(at), sum(author = 'human') AS prompts, total(at % 1000003) AS time_checksum
FROM copies WHERE session = :session AND current;

-- name: last_entry_time
SELECT max(at) FROM entries WHERE session = :session;

-- name: usage_figures
SELECT model, provider, tier, count(*), total(input), total(cache_read), total(cache_write), total(output),
       total(final)
FROM usage WHERE session = :session GROUP BY model, provider, tier;

-- name: event_count
SELECT count(*) FROM events WHERE session = :session;

-- name: clear_side_entries
DELETE FROM side_entries WHERE session = :session;

-- name: add_side_entry
INSERT INTO side_entries (session, id) VALUES (?, ?);

-- name: settle
-- Where the claimed parent changes, `families.link_roots` fills in `parent` and `root` afterwards.
UPDATE sessions
SET settled = changes, content_hash = :content_hash, input_hash = :input_hash,
    parent = iif(claimed_parent IS :parent, parent, NULL),
    root = iif(claimed_parent IS :parent, coalesce(root, id), id),
    claimed_parent = :parent, relation = :relation, spawned_by = :spawned_by, base = :base, leaf = :leaf,
    agent = :agent, title = :title, cwd = :cwd, project = :project, repository = :repository,
    worktree = :worktree, branch = :branch, repository_url = :repository_url, tool_version = :tool_version,
    started_at = :started_at, ended_at = :ended_at, messages = :messages, prompts = :prompts
WHERE id = :session;
