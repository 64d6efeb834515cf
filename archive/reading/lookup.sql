-- name: candidates
SELECT id, native_id = :name OR (id = :low AND id = :high) AS exact, origin, substr(title, 1, 60)
FROM sessions
WHERE id BETWEEN :low AND :high OR (native_id >= :name AND native_id < :name || char(1114111))
ORDER BY exact DESC, id LIMIT 6;
