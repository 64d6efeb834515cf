"""A tool call and its error, in few words."""

import re

from ...schemas.results import TranscriptBlock
from ..sources.codex.content import without_header
from ..texts import inert, strings_in

_CLAUDE_WRAPPING = re.compile(r"\A(?:Error: )?Exit code -?\d+(?:\n|\Z)|</?tool_use_error>")
_ERROR_LINE = re.compile(
    r"(?i)\b(?:error|fail(?:ed|ure)?|fatal|panic|conflict|denied|cannot|not found|no such)\b"
    r"|[a-z](?:error|exception)\b|^\S+\.\w+:\d+"
)
_LONGEST_LINE_READ = 500
_SEARCH_FIELDS = ("pattern", "query")


def gist(call: TranscriptBlock, cwd: str | None = None) -> str:
    """Return what a call was given. Given `cwd`, it leaves out that folder, which would fill every line."""
    if call.command:
        return call.command.removeprefix(f"cd {cwd} && ") if cwd else call.command
    if not call.path:
        return " ".join(strings_in(call.input))
    path = call.path
    if cwd and path.startswith((f"{cwd}/", f"{cwd}\\")):
        path = path[len(cwd) + 1 :]
    fields = call.input if isinstance(call.input, dict) else {}
    sought = [fields[name] for name in _SEARCH_FIELDS if isinstance(fields.get(name), str)]
    return " in ".join([*sought[:1], path])


def failure_label(refused: bool | None, exit_code: int | None) -> str:
    if refused:
        return "refused"
    return f"exit {exit_code}" if exit_code else "failed"


def error_text(output: str | None) -> str:
    """Return a failed call's output without what the harness put around it."""
    return _CLAUDE_WRAPPING.sub("", without_header(output or "")).strip("\r\n")


def key_lines(error: str, most: int) -> list[str]:
    """Pick the lines of an error that say most: those that name a fault, then the first, then the last ones."""
    stripped = (line.strip() for line in inert(error).splitlines())
    lines = list(dict.fromkeys(line for line in stripped if line))
    faults = [line for line in lines if names_fault(line)]
    # A traceback or a test run ends with its verdict, so the last fault comes second.
    ranked = dict.fromkeys([*faults[:1], *faults[-1:], *faults, *lines[:1], *reversed(lines)])
    chosen = set(list(ranked)[:most])
    return [line for line in lines if line in chosen]


def names_fault(line: str) -> bool:
    return bool(_ERROR_LINE.search(line[:_LONGEST_LINE_READ]))


def shortened(text: str, width: int) -> str:
    """Put text on one line of at most `width` characters."""
    line = " ".join(text.split(maxsplit=width)[:width])
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"
