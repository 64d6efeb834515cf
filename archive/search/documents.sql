-- name: page
SELECT data FROM pages WHERE id = :page;
