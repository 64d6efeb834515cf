-- name: new_calls
-- The session's edit calls whose edits are missing or stale, in the order in which their bodies are stored.
SELECT k.id, k.richness, s.origin, c.page, c.slot,
       EXISTS (SELECT 1 FROM edits WHERE call = k.id) AS has_old_edits
FROM sessions AS s
JOIN calls AS k ON k.session = s.id
JOIN copies AS c ON c.doc = (SELECT doc FROM copies WHERE id = k.message AND richness = k.richness ORDER BY hash DESC)
WHERE s.id = :session AND k.rowid > :after_call
  AND (lower(k.name) IN (
           'apply_diff', 'apply_patch', 'applypatch', 'create', 'create_file', 'create_new_file', 'delete',
           'delete_file', 'edit', 'edit_existing_file', 'edit_file', 'edit_file_v2', 'editnotebook', 'editor',
           'fs_write', 'insert_edit_into_file', 'mcp__filesystem__edit_file', 'mcp__filesystem__write_file',
           'multi_edit', 'multi_replace_file_content', 'multi_replace_string_in_file', 'multiedit', 'notebookedit',
           'patch', 'replace', 'replace_file_content', 'replace_in_file', 'replace_string_in_file', 'search_replace',
           'single_find_and_replace', 'str_replace', 'str_replace_based_edit_tool', 'str_replace_editor',
           'strreplace', 'strreplacefile', 'text_editor', 'write', 'write_file', 'write_to_file', 'writefile',
           'fs_append', 'insert_content', 'search_and_replace', 'apply_file_diffs',
           'developer__edit', 'developer__text_editor', 'developer__write',
           'edit_notebook_file', 'create file', 'edit file',
           'copilot_applypatch', 'copilot_createfile', 'copilot_insertedit', 'copilot_multireplacestring',
           'copilot_replacestring'
       ) OR instr(k.command, '*** Begin Patch'))
  AND NOT EXISTS (SELECT 1 FROM edits WHERE call = k.id AND richness = k.richness AND basis = :basis)
ORDER BY c.doc;

-- name: new_commands
-- The session's shell commands that may write a file, and are yet to be parsed.
SELECT id, richness, command, input FROM calls AS k
WHERE session = :session AND rowid > :after_call AND command NOTNULL
  AND (instr(command, '>') AND instr(
           -- These write no file. The last ends the address in a commit's trailer.
           replace(replace(replace(replace(command, '>&', ''), '>/dev/null', ''), '=>', ''), '.com>', ''), '>')
       OR instr(command, 'tee ') OR command GLOB '*sed -*i*' AND instr(command, ' -i') OR instr(command, 'perl -'))
  AND NOT instr(command, '*** Begin Patch')
  AND NOT EXISTS (SELECT 1 FROM parsed_commands WHERE call = k.id AND richness = k.richness AND basis = :basis);

-- name: parsed
INSERT OR REPLACE INTO parsed_commands (call, richness, basis) VALUES (:call, :richness, :basis);

-- name: clear
DELETE FROM edits WHERE call = :call;

-- name: add
INSERT INTO edits VALUES (:call, :richness, :basis, :path, :relative, :operation, :added, :removed, :cut, :diff);

-- name: paths
SELECT coalesce(e.relative, e.path)
FROM calls AS k
JOIN edits AS e ON e.call = k.id AND e.richness = k.richness
WHERE k.session = :session AND NOT EXISTS (SELECT 1 FROM results WHERE id = k.id AND is_error);
