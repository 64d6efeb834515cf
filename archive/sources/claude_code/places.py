"""How to tell Claude Code's transcripts from those of tools that imitate it."""

from pathlib import PurePosixPath
from typing import Any

from .. import common
from ..contract import Head
from .kinds import DISTINCTIVE_TYPES

# These tools lay out their folders as Claude Code does, and some of them write the same lines.
IMITATORS = {"qwen", "qoder", "iflow", "codebuddy", "workbuddy", "openclaude", "cursor"}


def is_an_imitators(path: PurePosixPath) -> bool:
    """Tell whether the path is in the `projects` folder of another tool."""
    for folder in path.parents:
        if folder.name == "projects":
            owner = folder.parent.name
            return owner.startswith(".") and owner.removeprefix(".") in IMITATORS
    return False


def session_of_subagent(path: PurePosixPath) -> str | None:
    """Return the name of the session whose `subagents` folder holds this file."""
    for folder in path.parents:
        if folder.name == "subagents":
            # Qwen Code has such a folder for each project, where Claude Code has one for each session.
            belongs_to_project = folder.parent.parent.name == "projects" and path.parent != folder
            return None if belongs_to_project else folder.parent.name or None
    return None


def claims(path: PurePosixPath) -> bool:
    if path.suffix != ".jsonl" or is_an_imitators(path):
        return False
    is_named = common.UUID.fullmatch(path.stem) or path.stem.startswith("agent-") or ".claude" in path.parts
    is_placed = path.parent.parent.name == "projects" or session_of_subagent(path) is not None
    return bool(is_named) and is_placed


def detect(head: Head) -> bool:
    return any(map(_is_transcript_line, head.records)) and not is_an_imitators(head.path)


def _is_transcript_line(line: dict[str, Any]) -> bool:
    kind = str(line.get("type"))
    if kind in DISTINCTIVE_TYPES:
        return "sessionId" in line or "leafUuid" in line or "snapshot" in line
    if "uuid" not in line or ("parentUuid" not in line and "sessionId" not in line):
        return False
    # Qwen Code chains its lines in the same way, but its messages have `parts` and its notes a `systemPayload`.
    if kind in ("user", "assistant"):
        return "parts" not in common.as_dict(line.get("message"))
    has_envelope = "isSidechain" in line or "userType" in line
    return kind in ("system", "attachment", "progress") and has_envelope and "systemPayload" not in line
