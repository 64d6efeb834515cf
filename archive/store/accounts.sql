-- name: not_understood
SELECT origin, sum(records) FROM file_counts WHERE verdict = 'not_understood' GROUP BY origin ORDER BY origin;

-- name: has_not_understood
SELECT 1 FROM record_counts WHERE verdict = 'not_understood' LIMIT 1;

-- name: shares
SELECT origin, nullif(tool_version, ''), sum(records), sum(bytes),
       sum(iif(verdict = 'not_understood', records, 0)), sum(iif(verdict = 'not_understood', bytes, 0))
FROM file_counts WHERE verdict IN ('read', 'not_understood')
GROUP BY origin, tool_version ORDER BY origin, tool_version;

-- name: kinds
SELECT source, kind, sum(records), sum(bytes) FROM file_counts WHERE verdict = :verdict
GROUP BY source, kind ORDER BY source, sum(records) DESC, kind;
