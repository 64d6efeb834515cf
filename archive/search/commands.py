"""What a shell command does, as far as telling a second run of it needs."""

import re

_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_REDIRECTION = re.compile(r"\d?>&\d|[&\d]?>>? ?\S+")
_PREPARES = re.compile(r"(?:cd|pushd|echo|sleep|export|source|set|true|#)(?: |$)|.* (?:fmt|format)$")
_ONLY_LOOKS = re.compile(
    r"(?:cat|head|tail|nl|less|grep|rg|ls|find|wc|pwd|which|tree|diff|sed -n"
    r"|git(?: -C \S+)? (?:diff|show|log|status|blame|grep)|gh pr (?:diff|view))(?: |$)"
)


def main_parts(command: str) -> frozenset[str]:
    """Return the programs that a command runs, with their arguments, but without what prepares or trims them."""
    parts = []
    for pipeline in _SEPARATOR.split(command):
        first = pipeline.split(" | ")[0]
        parts.append(" ".join(_REDIRECTION.sub("", first).split()))
    main = [part for part in parts if part and not _PREPARES.match(part)]
    return frozenset(main or filter(None, parts))


def only_looks(command: str) -> bool:
    """Say whether a command only shows files or their history."""
    writes = ">" in command.replace("2>", "")
    return not writes and all(_ONLY_LOOKS.match(part) for part in main_parts(command))


def may_hide_failure(command: str) -> bool:
    """Say whether the exit status may be that of a later program, such as `tail`."""
    return any(mark in command for mark in "|;\n")
