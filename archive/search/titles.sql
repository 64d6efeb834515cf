-- name: sessions
SELECT json_group_array(t.session)
FROM json_each(:ranges) AS wanted CROSS JOIN title_words AS t
WHERE t.word BETWEEN wanted.value ->> 0 AND wanted.value ->> 1;

-- name: titles
-- Without its ellipsis a cut title is mostly ASCII, which is much quicker to fold.
SELECT id, coalesce(rtrim(title, '…'), '') FROM sessions WHERE id IN (SELECT value FROM json_each(:sessions));
