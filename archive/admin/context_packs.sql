-- name: echoes
-- Calls to Threadkeep, and their results. The condition is that of the index calls_to_threadkeep.
WITH asked AS (SELECT id, message FROM calls WHERE instr(name, 'threadkeep') OR instr(command, 'threadkeep '))
SELECT message FROM asked UNION ALL SELECT results.message FROM asked JOIN results USING (id);
