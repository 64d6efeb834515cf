"""What Gemini CLI keeps beside its sessions: projects, typed prompts, long output, plans and memories."""

import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_text
from ..contract import Head, NoState, Record, Source

VERSION = 4

_PROJECT_FOLDER = r"(?:^|/)\.gemini/tmp/(?P<project>[^/]+)/"
_SPILL = re.compile(_PROJECT_FOLDER + r"tool-outputs/session-[^/]+/[^/]+\.txt$")
_PLAN = re.compile(_PROJECT_FOLDER + r"(?:(?P<session>[^/]+)/)?plans/(?P<name>.+\.md)$")
_MEMORY = re.compile(_PROJECT_FOLDER + r"memory/(?P<name>.+\.md)$")
_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_SESSION_CHANGES = ("/clear", "/new", "/resume")
_PASSED_OVER = {"command": "It is a command to the tool, such as /quit, and no prompt."}
_GLOBAL_MEMORY = ".gemini/GEMINI.md"


class PromptState(Struct):
    # The history goes on naming the session that the tool was started with, after it has moved to another.
    left_sessions: dict[str, None] = field(default_factory=dict)


def project_key(folder: PurePosixPath) -> str:
    """Name a project by its folder in `tmp`. The short name alone may be another project's on another machine."""
    return r.scoped("project", str(folder))


def detect_projects(head: Head) -> bool:
    named = head.path.name == "projects.json" and "gemini" in head.path.parent.name
    return named and any(isinstance(record.get("projects"), dict) for record in head.records)


def parse_projects(record: Record, _: NoState) -> Iterator[r.Item]:
    for folder, short_name in msgspec.json.decode(record.data)["projects"].items():
        yield r.Session(r.scoped("project", sha256(folder.encode()).hexdigest()), cwd=folder)
        yield r.Session(project_key(record.path.parent / "tmp" / short_name), cwd=folder)


def detect_prompts(head: Head) -> bool:
    in_place = head.path.match(".gemini/tmp/*/logs.json")
    return in_place and head.has("sessionId", "messageId", "timestamp", "message")


def parse_prompt(record: Record, state: PromptState) -> Iterator[r.Item]:
    """Read a line of the prompt history, which the tool keeps after it has deleted the session."""
    entry = msgspec.json.decode(record.data)
    session = as_text(entry["sessionId"])
    text = as_text(entry["message"])
    if text.strip() in _SESSION_CHANGES:
        state.left_sessions[session] = None
        common.trim(state.left_sessions)
    is_command = _COMMAND.match(text) or not text.strip()
    if is_command:
        yield r.Replay(session)
        yield r.PassedOver("command")
    elif session in state.left_sessions:
        key = r.scoped("history", common.fingerprint(session, entry["timestamp"], text))
        yield r.Replay(session)
        yield common.unplaced_prompt("gemini-cli", key, text, None, from_iso(entry["timestamp"]))
    else:
        key = r.scoped(session, common.fingerprint(entry["timestamp"], text))
        yield r.Fact("typed_prompt", key, {"text": text, "cwd": None}, session, from_iso(entry["timestamp"]))


def detect_spill(head: Head) -> bool:
    return bool(_SPILL.search(str(head.path)))


def parse_spill(record: Record, _: NoState) -> Iterator[r.Item]:
    folder = record.path.parent.name
    yield r.Spill(folder.removeprefix("session-"), r.scoped(folder, record.path.name), record.data.decode())


def detect_document(head: Head) -> bool:
    if head.path.suffix != ".md":
        return False
    path = str(head.path)
    return bool(_PLAN.search(path) or _MEMORY.search(path)) or head.path.match(_GLOBAL_MEMORY)


def parse_document(record: Record, _: NoState) -> Iterator[r.Item]:
    path = str(record.path)
    memory = _MEMORY.search(path)
    plan = None if memory else _PLAN.search(path)
    in_project = plan or memory
    kind = "plan" if plan else "memory"
    key = f"{in_project['project']}/{in_project['name']}" if in_project else record.path.name
    owner = plan["session"] if plan else None
    for item in common.markdown_document(kind, key, record.path.stem, record.data, owner):
        if in_project and isinstance(item, r.Session):
            item.cwd_of = project_key(PurePosixPath(path[: in_project.end("project")]))
        yield item


SOURCES = (
    Source("gemini-cli-projects", "gemini-cli", VERSION, detect_projects, parse_projects, side_file=True),
    Source(
        "gemini-cli-prompts",
        "gemini-cli",
        VERSION,
        detect_prompts,
        parse_prompt,
        PromptState,
        side_file=True,
        passed_over=_PASSED_OVER,
    ),
    Source("gemini-cli-output", "gemini-cli", VERSION, detect_spill, parse_spill, layout="text", side_file=True),
    Source("gemini-cli-document", "gemini-cli", VERSION, detect_document, parse_document, layout="text"),
)
