-- name: notes
SELECT data FROM facts WHERE kind = 'retelling' AND key > :prefix AND key < :prefix || '~';

-- name: retire
DELETE FROM entries WHERE session = :session AND id IN (SELECT value FROM json_each(:entries));
UPDATE copies SET current = 0 WHERE current AND id IN (SELECT value FROM json_each(:entries));
DELETE FROM results WHERE id IN (
    SELECT id FROM calls WHERE session = :session AND message IN (SELECT value FROM json_each(:entries))
);
DELETE FROM calls WHERE session = :session AND message IN (SELECT value FROM json_each(:entries));
DELETE FROM attachments WHERE message IN (SELECT value FROM json_each(:entries));
