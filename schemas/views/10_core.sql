CREATE OR REPLACE MACRO public_id(id) AS printf('%016x', id);
CREATE OR REPLACE MACRO file_path(path, member) AS path || CASE WHEN member = '' THEN '' ELSE '/' || member END;
CREATE OR REPLACE MACRO stored_versions() AS TABLE
SELECT v.*, f.host, file_path(f.path, f.member) AS path
FROM tk_source.versions AS v JOIN tk_source.files AS f ON f.id = v.file;

-- One row for each session. A subagent is a session of its own. `title` is yours, if you renamed it.
CREATE OR REPLACE VIEW sessions AS
SELECT public_id(s.id) AS session_id, origin, native_id, public_id(parent) AS parent_session_id,
       public_id(coalesce(root, s.id)) AS logical_session_id, coalesce(t.title, s.title) AS title, cwd, project,
       make_timestamp(started_at) AS started_at, make_timestamp(ended_at) AS ended_at,
       relation, agent, branch, repository, worktree, repository_url, s.messages AS message_count,
       prompts AS prompt_count, content_hash, s.title AS original_title, star.session IS NOT NULL AS starred,
       tool_version
FROM tk_index.sessions AS s
LEFT JOIN tk_user.titles AS t ON t.session = s.id
LEFT JOIN tk_user.stars AS star ON star.session = s.id
WHERE s.relation IS DISTINCT FROM 'document';

-- Each plan, memory or project file, with its latest text. They are searched and shown (`show DOCUMENT_ID`), but
-- count as no session and no message. `versions` is how many different texts the archive holds.
CREATE OR REPLACE VIEW documents AS
SELECT public_id(s.id) AS document_id, s.origin, s.agent AS kind, coalesce(t.title, s.title) AS title,
       s.project, s.cwd, make_timestamp(s.ended_at) AS updated_at, held.versions, coalesce(p.text, '') AS text
FROM tk_index.sessions AS s
LEFT JOIN tk_user.titles AS t ON t.session = s.id
LEFT JOIN (SELECT session, count(*) AS versions FROM tk_index.entries GROUP BY session) AS held ON held.session = s.id
LEFT JOIN tk_index.copies AS c ON c.id = s.leaf AND c.current = 1
LEFT JOIN tk_index.prose AS p USING (doc)
WHERE s.relation = 'document';

-- Each real message once, under the session that owns it.
CREATE OR REPLACE VIEW messages AS
SELECT public_id(c.id) AS message_id, public_id(c.session) AS session_id, c.role, c.author,
       side.id IS NULL AS on_main_path, c.model, make_timestamp(c.at) AS occurred_at, coalesce(p.text, '') AS text
FROM tk_index.copies AS c
LEFT JOIN tk_index.side_entries AS side ON side.session = c.session AND side.id = c.id
LEFT JOIN tk_index.prose AS p USING (doc)
WHERE c.current = 1 AND c.author IS NOT NULL AND c.role != 'document';

-- Which sessions contain each message, inherited or not.
CREATE OR REPLACE VIEW session_messages AS
SELECT public_id(e.session) AS session_id, public_id(e.id) AS message_id, e.position,
       e.session != c.session AS inherited, side.id IS NULL AS on_main_path
FROM tk_index.entries AS e
JOIN tk_index.copies AS c ON c.id = e.id AND c.current = 1
LEFT JOIN tk_index.side_entries AS side ON side.session = e.session AND side.id = e.id
WHERE c.role != 'document';

-- Each tool call once, with its result. `output_preview` is the start of the output; `show` has all of it.
-- In `input`, a string of several lines or over 120 characters is cut to a few words, and a list to 5 items. The
-- command and the path are whole.
-- `output_bytes` is the size of the text that the model was given. Where `is_error` is true, `failure_kind` is
-- `failure`, `no_match`, `refused`, `timeout`, `interrupted` or `cancelled` (because a call beside it failed), and
-- `failed_program` is the part of the command line that ended it, if the line or the output shows which.
CREATE OR REPLACE VIEW tool_calls AS
SELECT public_id(k.session) AS session_id, k.name AS tool_name, k.command, k.path, r.is_error::BOOLEAN AS is_error,
       r.exit_code, r.refused::BOOLEAN AS refused, public_id(k.id) AS call_id, public_id(k.message) AS message_id,
       public_id(r.message) AS result_message_id, make_timestamp(k.at) AS occurred_at,
       (r.at - k.at) / 1e6 AS seconds, r.preview AS output_preview,
       replace(replace(k.input, chr(1), to_json(coalesce(k.command, ''))), chr(2), to_json(coalesce(k.path, '')))::JSON
           AS input,
       r.output_bytes, CASE WHEN r.is_error = 1 THEN coalesce(f.kind, 'failure') END AS failure_kind,
       command_name(f.culprit) AS failed_program
FROM tk_index.calls AS k LEFT JOIN tk_index.results AS r USING (id) LEFT JOIN tk_index.failures AS f ON f.call = k.id;

-- What happened in a session apart from its messages, such as a compaction or a hook.
CREATE OR REPLACE VIEW events AS
SELECT public_id(e.session) AS session_id, e.kind, make_timestamp(e.at) AS occurred_at, e.detail,
       e.unknown::BOOLEAN AS is_unknown, e.source
FROM tk_index.events AS e;

-- Images, files and pasted text. `available` is false where the source names a file but lacks its bytes.
CREATE OR REPLACE VIEW attachments AS
SELECT public_id(c.session) AS session_id, public_id(a.message) AS message_id,
       public_id(a.message) || '-' || public_id(a.key) AS attachment_id, a.name, a.media_type,
       a.digest IS NOT NULL OR a.pasted = 1 OR assets.id IS NOT NULL AS available
FROM tk_index.attachments AS a
JOIN tk_index.copies AS c ON c.id = a.message AND c.current = 1
LEFT JOIN tk_index.assets ON assets.id = a.asset;

-- Every stored version of every file that a session was read from.
CREATE OR REPLACE VIEW session_files AS
SELECT public_id(f.session) AS session_id, v.path, v.host, v.number AS version, v.size AS bytes,
       make_timestamp(v.acquired_at) AS acquired_at
FROM tk_index.session_files AS f
JOIN tk_index.sessions AS s ON s.id = f.session
JOIN stored_versions() AS v ON v.id = f.version;

-- Records that were skipped, files that could not be read, tools whose history gives no session, and parent links that make a cycle.
CREATE OR REPLACE VIEW problems AS
SELECT v.path, p.offset AS byte_offset, p.kind, p.detail
FROM tk_index.problems AS p JOIN stored_versions() AS v ON v.id = p.version
UNION ALL
SELECT file_path(path, member), NULL, 'unreadable', error FROM tk_source.files WHERE error IS NOT NULL AND ignored_by IS NULL
UNION ALL
SELECT path, NULL, 'no_sessions',
       origin || ' writes history that gives no session. It is kept, for a later Threadkeep to read. Files: ' || files || '.'
FROM tk_index.unread_history
UNION ALL
SELECT f.key, NULL, 'missing_file', 'The manifest of this export lists the file, but it was not there.'
FROM tk_index.facts AS f
WHERE f.kind = 'expected_file' AND f.key NOT IN (SELECT replace(path, '\', '/') FROM stored_versions())
UNION ALL
SELECT min(v.path), NULL, 'lineage_cycle', 'Session ' || public_id(s.id) || ' is its own ancestor, so its parent link is set aside.'
FROM tk_index.sessions AS s JOIN tk_index.session_files AS f ON f.session = s.id JOIN stored_versions() AS v ON v.id = f.version
WHERE s.claimed_parent IS NOT NULL AND s.parent IS NULL GROUP BY s.id;
