CREATE OR REPLACE MACRO mcp_server(tool) AS nullif(regexp_extract(tool, '^mcp__(.+?)__', 1), '');

-- The command without what only prepares for it: comments, cd, export, variables, sudo, timeout, a program's folder,
-- and an `echo` or a `git add` that something follows.
CREATE OR REPLACE MACRO command_proper(line) AS regexp_replace(line,
    '^(?:\s+|\\\n|\(|#[^\n]*\n'
    || '|(?:cd|pushd|export|source|set|sleep|\.)\s[^&;\n]*(?:&&|;|\n)'
    || '|(?:git add|echo)\s(?:"[^"]*"|''[^'']*''|[^&;|>\n"''])*(?:&&|;)'
    || '|\w+=(?:"[^"]*"|''[^'']*''|\$\([^)]*\)|[^\s;]*)(?:\s*&&|;|\s)'
    || '|(?:sudo|time|env|nohup)\s|timeout\s+\d+\w?\s'
    || '|[\w.~/-]*/)+',
    '');

-- The line without the options that come before a subcommand, as in `git -C app push` and `pnpm --filter api test`.
CREATE OR REPLACE MACRO without_leading_options(line) AS regexp_replace(line,
    '^(git|p?npm|yarn|bunx?|npx|make|cargo|go|uv run|uv|poetry)(?:\s+(?:'
    || '(?:-[CcF]|--(?:filter|prefix|dir|cwd|workspace|project|directory|package|with|extra|group|python)|workspace)'
    || '\s+\S+|-w\s+\S*/\S+|-j\s+\d+|[-+][\w-]+(?:=\S+)?))+(\s+[A-Za-z])',
    '\1\2');

-- The program, with its subcommand where it has them: "git push", "npm run build", "python -m pytest", "ls".
CREATE OR REPLACE MACRO command_name(line) AS nullif(regexp_replace(regexp_extract(
    without_leading_options(command_proper(line)),
    '^(?:(?:(?:npm|pnpm|yarn|bun|uv|poetry|mise) +(?:run|exec)|docker +compose|gh +(?:pr|issue|run|repo|release|workflow|auth|secret|search|label|gist)|python[\d.]* +-m'
    || '|git|gh|npm|pnpm|yarn|bun|bunx|npx|uvx?|pip3?|poetry|cargo|go|docker|kubectl|make|mix|dotnet|brew'
    || '|apt(?:-get)?|gradlew?|mvn|terraform|bd|just) +[A-Za-z][\w:.-]*'
    || '|[^\s;|&)]+)'
), ' +', ' ', 'g'), '');
