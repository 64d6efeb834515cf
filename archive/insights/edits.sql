-- name: new_calls
-- The session's edit calls whose edits are missing or stale, in the order in which their bodies are stored.
SELECT k.id, k.richness, s.origin, c.page, c.slot,
       EXISTS (SELECT 1 FROM edits WHERE call = k.id) AS has_old_edits
FROM sessions AS s
JOIN calls AS k ON k.session = s.id
JOIN copies AS c ON c.doc = (SELECT doc FROM copies WHERE id = k.message AND richness = k.richness ORDER BY hash DESC)
WHERE s.id = :session
  AND (lower(k.name) IN (
           'edit', 'multiedit', 'write', 'notebookedit', 'apply_patch', 'applypatch', 'patch', 'write_file', 'replace',
           'edit_file', 'create', 'create_file', 'str_replace', 'strreplace', 'search_replace', 'str_replace_editor',
           'str_replace_based_edit_tool', 'write_to_file', 'replace_file_content', 'multi_replace_file_content'
       ) OR k.command GLOB 'apply_patch*' OR k.command GLOB 'cd *&& apply_patch *')
  AND NOT EXISTS (SELECT 1 FROM edits WHERE call = k.id AND richness = k.richness AND basis = :basis)
ORDER BY c.doc;

-- name: clear
DELETE FROM edits WHERE call = :call;

-- name: add
INSERT INTO edits VALUES (:call, :richness, :basis, :path, :relative, :operation, :added, :removed, :cut, :diff);

-- name: paths
SELECT coalesce(e.relative, e.path)
FROM calls AS k
JOIN edits AS e ON e.call = k.id AND e.richness = k.richness
WHERE k.session = :session;
