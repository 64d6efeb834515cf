"""Claude Code's plans and memories, which are Markdown files."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ....schemas import records as r
from .. import common
from ..contract import Head, NoState, Record, Source
from ..places.agents import COWORK_FOLDER
from .places import IMITATORS
from .text import heading_of

VERSION = 1

_PLAN_NAME = re.compile(r"[a-z]+-[a-z]+ing-[a-z]+(?:-agent-\w+)?")  # Such as "calm-wandering-otter".
_PROJECT_NAME = re.compile(r"(?:[A-Za-z]-)?-")  # A path, with dashes for its separators.
_PASSED_OVER = {"empty": "The file has no text."}


def _is_config_folder(folder: PurePosixPath) -> bool:
    return folder.name.lower().startswith((".claude", "claude"))


def _is_plan(path: PurePosixPath) -> bool:
    if path.parent.name != "plans":
        return False
    config = path.parent.parent
    # CLAUDE_CONFIG_DIR may have any name, and then only the name of the file tells.
    is_elsewhere = config.name.removeprefix(".") in (*IMITATORS, "docs")
    return _is_config_folder(config) or (bool(_PLAN_NAME.fullmatch(path.stem)) and not is_elsewhere)


def _memory_name(path: PurePosixPath) -> str | None:
    """Return a memory file's path, from the folder of the project, agent or Cowork space that it is for."""
    if path.name == "CLAUDE.md" and path.parent.name.startswith(".claude"):
        return "/".join(path.parts[-3:])
    for folder in path.parents:
        if folder.name == "agent-memory" and _is_config_folder(folder.parent):
            return str(path.relative_to(folder))
        if folder.name == "memory" and _keeps_memories(folder.parent):
            return str(path.relative_to(folder.parent.parent))
    return None


def _keeps_memories(folder: PurePosixPath) -> bool:
    if folder.parent.name == "spaces":
        return COWORK_FOLDER in folder.parts
    config = folder.parent.parent
    if folder.parent.name != "projects" or config.name.removeprefix(".") in IMITATORS:
        return False
    return _is_config_folder(config) or bool(_PROJECT_NAME.match(folder.name))


def detect(head: Head) -> bool:
    return head.path.suffix == ".md" and (_memory_name(head.path) is not None or _is_plan(head.path))


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    text = record.data.decode().replace("\r\n", "\n")
    title = heading_of(text) or record.path.stem
    memory = _memory_name(record.path)
    if not text.strip():
        yield r.PassedOver("empty")
    elif memory:
        yield from common.document("memory", memory, title, text)
    else:
        yield from common.document("plan", record.path.stem, title, text)


SOURCE = Source("claude-code-document", "claude-code", VERSION, detect, parse, layout="text", passed_over=_PASSED_OVER)
