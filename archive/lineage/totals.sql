-- name: all_entries
entries AS e WHERE e.session = :session

-- name: appended_entries
resume_entries AS r CROSS JOIN entries AS e USING (session, id) WHERE r.session = :session

-- name: all_copies
copies AS c WHERE c.session = :session AND c.current

-- name: appended_copies
resume_entries AS r CROSS JOIN copies AS c USING (id) WHERE r.session = :session AND c.current

-- name: layout
SELECT count(*), ifnull(sum(e.position * (e.id % 1009) + e.depth), 0) FROM {entries};

-- name: span
SELECT count(c.author), ifnull(sum(c.author = 'human'), 0), min(c.at), max(c.at), ifnull(sum(c.at % 1000003), 0)
FROM {copies};

-- name: messages
SELECT c.id, c.hash FROM {copies} AND c.author NOTNULL;

-- name: held_messages
SELECT c.id, c.hash FROM entries AS e JOIN copies AS c ON c.id = e.id WHERE e.session = :session AND c.current;
