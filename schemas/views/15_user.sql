-- Your tags, which `--tag` matches. `source` is `user`, or `accepted` for a suggested tag that you accepted.
CREATE OR REPLACE VIEW session_tags AS
SELECT public_id(t.session) AS session_id, t.tag, t.source, make_timestamp(t.set_at) AS tagged_at
FROM tk_user.tags AS t WHERE t.source != 'rejected';

-- The sessions that you starred.
CREATE OR REPLACE VIEW session_stars AS
SELECT public_id(s.session) AS session_id, make_timestamp(s.set_at) AS starred_at FROM tk_user.stars AS s;

-- Your notes. `message_id` is set where a note is about one message.
CREATE OR REPLACE VIEW session_notes AS
SELECT public_id(n.session) AS session_id, public_id(n.id) AS note_id, public_id(n.message) AS message_id, n.text,
       n.written_by, make_timestamp(n.created_at) AS created_at, make_timestamp(n.updated_at) AS updated_at
FROM tk_user.notes AS n;

-- Your corrections of the heuristics. `kind` is `accept_tag`, `reject_tag` or `summary`.
CREATE OR REPLACE VIEW session_corrections AS
SELECT public_id(t.session) AS session_id, if(t.source = 'accepted', 'accept_tag', 'reject_tag') AS kind,
       t.tag AS value, make_timestamp(t.set_at) AS corrected_at
FROM tk_user.tags AS t WHERE t.source != 'user'
UNION ALL
SELECT public_id(s.session), 'summary', s.summary, make_timestamp(s.set_at) FROM tk_user.summaries AS s;

-- Your saved queries. `query_id` is the hash of the kind, the text and the filters.
CREATE OR REPLACE VIEW saved_queries AS
SELECT n.name, public_id(q.id) AS query_id, q.kind, q.text, q.filters, make_timestamp(n.saved_at) AS saved_at
FROM tk_user.query_names AS n JOIN tk_user.queries AS q ON q.id = n.query;

-- The sessions and messages of each collection, in the order in which they were pinned.
CREATE OR REPLACE VIEW collection_members AS
SELECT m.collection, m.position, public_id(m.session) AS session_id, public_id(m.message) AS message_id,
       public_id(c.query) AS query_id, make_timestamp(c.pinned_at) AS pinned_at
FROM tk_user.collection_members AS m JOIN tk_user.collections AS c ON c.name = m.collection;

-- Imported labels, each with where it came from. `value` is a JSON object: read a field with `value ->> 'name'`.
CREATE OR REPLACE VIEW labels AS
SELECT public_id(l.session) AS session_id, public_id(l.message) AS message_id, l.value, b.schema_name,
       b.schema_version, b.labelled_by, b.method, public_id(b.id) AS batch_id, b.file, b.file_sha256, l.line,
       make_timestamp(b.imported_at) AS imported_at
FROM tk_user.labels AS l JOIN tk_user.label_batches AS b ON b.id = l.batch;

-- Each context pack that the MCP server delivered while receipts were on, with what it cited.
CREATE OR REPLACE VIEW context_receipts AS
SELECT public_id(r.id) AS receipt_id, make_timestamp(r.delivered_at) AS delivered_at, r.topic, r.client,
       r.budget_tokens, r.used_tokens, r.left_out, coalesce(c.citations, []) AS citations
FROM tk_user.context_receipts AS r
LEFT JOIN (
    SELECT receipt, list(citation ORDER BY position) AS citations FROM tk_user.context_citations GROUP BY receipt
) AS c ON c.receipt = r.id;

-- Each claim in a graph that `evidence --save` kept, with its verdict at that time. `graph_session_id` is the
-- session that was asked about, and `session_id` the run that made the claim.
CREATE OR REPLACE VIEW evidence_claims AS
SELECT public_id(session) AS graph_session_id, claim ->> 'session_id' AS session_id,
       claim ->> 'message_id' AS message_id, claim ->> 'kind' AS kind, claim ->> 'statement' AS statement,
       claim ->> 'identifier' AS identifier, claim ->> 'verdict' AS verdict, claim ->> 'reason' AS reason,
       claim ->> 'effect' AS effect, make_timestamp(saved_at) AS saved_at
FROM (SELECT session, saved_at, unnest(json_extract(graph, '$.claims[*]')) AS claim FROM tk_user.evidence);
