-- Records that hold token counts or prose, but that no parser could read. They are kept, for a later Threadkeep.
CREATE OR REPLACE VIEW not_understood AS
SELECT origin, source, nullif(tool_version, '') AS tool_version, kind, sum(records)::BIGINT AS records,
       sum(bytes)::BIGINT AS bytes, count(*) AS files, min(file_path(path, member)) AS example_path
FROM tk_index.file_counts WHERE verdict = 'not_understood' GROUP BY ALL;

-- The records that each version of each tool wrote. `not_understood_share` is a share of the bytes, from 0 to 1.
CREATE OR REPLACE VIEW record_shares AS
SELECT origin, nullif(tool_version, '') AS tool_version, sum(c.records)::BIGINT AS records, sum(c.bytes)::BIGINT AS bytes,
       sum(if(verdict = 'not_understood', c.records, 0))::BIGINT AS not_understood_records,
       sum(if(verdict = 'not_understood', c.bytes, 0))::BIGINT AS not_understood_bytes,
       coalesce(not_understood_bytes / nullif(sum(c.bytes), 0), 0) AS not_understood_share
FROM tk_index.file_counts AS c WHERE verdict IN ('read', 'not_understood') GROUP BY origin, c.tool_version;

-- Tables that were left in a tool's database, because their rows name no session and may hold login data.
CREATE OR REPLACE VIEW tables_not_copied AS
SELECT origin, file_path(path, member) AS path, kind[7:] AS table_name, max(records) AS rows, max(bytes) AS bytes
FROM tk_index.file_counts WHERE verdict = 'not_copied' GROUP BY ALL;
