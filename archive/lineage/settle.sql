-- name: pending
-- In the order of storage, so that each page of messages is read once.
SELECT id FROM sessions AS s WHERE changes != settled ORDER BY (SELECT min(doc) FROM copies WHERE session = s.id);

-- name: count_pending
SELECT count(*) FROM sessions WHERE changes != settled;

-- name: attributes
SELECT name, value FROM attributes WHERE session = :session;

-- name: cwd
SELECT value FROM attributes WHERE session = :session AND name = 'cwd';

-- name: latest_text
-- Each text that a document has had is one message. Its revision says when it was last seen, and `at` when first.
SELECT id FROM copies WHERE session = :session AND current ORDER BY revision DESC, at DESC, id LIMIT 1;

-- name: has_changed
SELECT changes != settled FROM sessions WHERE id = :session;

-- name: before
SELECT content_hash, claimed_parent, title, ended_at FROM sessions WHERE id = :session;

-- name: last_entry_time
SELECT max(at) FROM entries WHERE session = :session;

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
