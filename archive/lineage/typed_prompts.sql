-- name: has_both
SELECT EXISTS (SELECT 1 FROM copies WHERE session = :session AND role = 'history')
   AND EXISTS (
       SELECT 1 FROM entries AS e JOIN copies AS c ON c.id = e.id WHERE e.session = :session AND c.role != 'history'
   );

-- name: remove_entries
DELETE FROM entries
WHERE session = :session AND id IN (SELECT id FROM copies WHERE session = :session AND role = 'history');

-- name: retire_copies
UPDATE copies SET current = 0 WHERE session = :session AND role = 'history' AND current;
