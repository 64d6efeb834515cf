"""The files that Claude Code keeps beside a transcript, in a folder named for the session."""

from collections.abc import Iterator

import msgspec

from ...schemas import records as r
from .common import UUID
from .contract import Head, NoState, Record, Source

VERSION = 1


def detect_spill(head: Head) -> bool:
    folders = head.path.parts[:-1]
    return folders[-1:] == ("tool-results",) and (bool(UUID.fullmatch(folders[-2])) or "projects" in folders[-4:-3])


def parse_spill(record: Record, _: NoState) -> Iterator[r.Item]:
    session = record.path.parts[-3]
    if record.path.suffix in (".txt", ".json", ".md", ""):
        yield r.Spill(session, r.scoped(session, record.path.name), record.data.decode())


def detect_meta(head: Head) -> bool:
    return "subagents" in head.path.parts and head.path.match("agent-*.meta.json")


def parse_meta(record: Record, _: NoState) -> Iterator[r.Item]:
    meta, parts = msgspec.json.decode(record.data), record.path.parts[::-1]
    main = parts[parts.index("subagents") + 1]
    session = r.scoped(main, parts[0].removeprefix("agent-").removesuffix(".meta.json"))
    parent = r.scoped(main, meta["parentAgentId"]) if meta.get("parentAgentId") else None
    yield r.Session(
        session,
        meta.get("description"),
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
