"""The files that Claude Code keeps beside a transcript, in a folder named for the session."""

from collections.abc import Iterator

import msgspec

from ...schemas import records as r
from .common import UUID
from .contract import Head, NoState, Record, Source

VERSION = 1


def detect_spill(head: Head) -> bool:
    if head.path.parent.name != "tool-results":
        return False
    session_folder = head.path.parent.parent
    return bool(UUID.fullmatch(session_folder.name)) or session_folder.parent.parent.name == "projects"


def parse_spill(record: Record, _: NoState) -> Iterator[r.Item]:
    session = record.path.parent.parent.name
    if record.path.suffix in (".txt", ".json", ".md", ""):
        yield r.Spill(session, r.scoped(session, record.path.name), record.data.decode())


def detect_meta(head: Head) -> bool:
    return "subagents" in head.path.parts and head.path.match("agent-*.meta.json")


def parse_meta(record: Record, _: NoState) -> Iterator[r.Item]:
    meta = msgspec.json.decode(record.data)
    folders = record.path.parts[::-1]
    main = folders[folders.index("subagents") + 1]
    agent = record.path.name.removeprefix("agent-").removesuffix(".meta.json")
    parent = r.scoped(main, meta["parentAgentId"]) if meta.get("parentAgentId") else None
    yield r.Session(
        r.scoped(main, agent),
        title=meta.get("description"),
        agent=meta.get("agentType"),
        parent=parent,
        spawned_by=meta.get("toolUseId"),
        weight=1,
    )


SPILLED_OUTPUT = Source(
    "claude-code-output", "claude-code", VERSION, detect_spill, parse_spill, layout="text", side_file=True
)
AGENT_META = Source("claude-code-agent", "claude-code", VERSION, detect_meta, parse_meta, side_file=True)
SOURCES = (SPILLED_OUTPUT, AGENT_META)
