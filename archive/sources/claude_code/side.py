"""The files that Claude Code keeps beside its transcripts: long outputs, and what it calls each session."""

from collections.abc import Iterator

import msgspec

from ....schemas import records as r
from ..common import UUID, as_dict, as_list, as_name
from ..contract import Head, NoState, Record, Source
from . import documents as claude_code_documents
from . import history as claude_code_history
from .kinds import TITLE_WEIGHTS
from .places import is_an_imitators, session_of_subagent

VERSION = 2


def detect_spill(head: Head) -> bool:
    if head.path.parent.name != "tool-results" or is_an_imitators(head.path):
        return False
    session_folder = head.path.parent.parent
    return bool(UUID.fullmatch(session_folder.name)) or session_folder.parent.parent.name == "projects"


def parse_spill(record: Record, _: NoState) -> Iterator[r.Item]:
    session = record.path.parent.parent.name
    if record.path.suffix in (".txt", ".json", ".md", ""):
        yield r.Spill(session, r.scoped(session, record.path.name), record.data.decode())
    else:
        yield r.PassedOver("binary")


def detect_meta(head: Head) -> bool:
    path = head.path
    return path.match("agent-*.meta.json") and session_of_subagent(path) is not None and not is_an_imitators(path)


def parse_meta(record: Record, _: NoState) -> Iterator[r.Item]:
    meta = msgspec.json.decode(record.data)
    main = session_of_subagent(record.path) or ""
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


def detect_title(head: Head) -> bool:
    path = head.path
    if path.name == "custom-title.json":
        return head.has("customTitle") and bool(UUID.fullmatch(path.parent.name)) and not is_an_imitators(path)
    if path.name == "sessions-index.json":
        return head.has("version", "entries") and not is_an_imitators(path)
    return path.name.startswith("local_") and head.has("sessionId", "cliSessionId")


def parse_title(record: Record, _: NoState) -> Iterator[r.Item]:
    """Read a session's new name, a project's index of sessions, or Claude Desktop's record of a session."""
    fields = msgspec.json.decode(record.data)
    if record.path.name == "custom-title.json":
        yield _titled(record.path.parent.name, fields["customTitle"], "custom-title")
    elif record.path.name == "sessions-index.json":
        entries = [entry for entry in map(as_dict, as_list(fields["entries"])) if entry.get("sessionId")]
        for entry in entries:
            yield _titled(entry["sessionId"], entry.get("summary"), "summary")
            yield _titled(entry["sessionId"], entry.get("customTitle"), "custom-title")
        if not entries:
            yield r.PassedOver("no-session")
    elif fields.get("cliSessionId"):
        yield _titled(fields["cliSessionId"], fields.get("title"), "custom-title")
    else:
        yield r.PassedOver("no-session")


def _titled(session: str, title: object, kind: str) -> r.Session:
    return r.Session(session, title=as_name(title), weight=TITLE_WEIGHTS[kind])


SPILLED_OUTPUT = Source(
    "claude-code-output",
    "claude-code",
    VERSION,
    detect_spill,
    parse_spill,
    layout="text",
    side_file=True,
    passed_over={"binary": "A tool's output that is not text, such as a PDF."},
)
AGENT_META = Source("claude-code-agent", "claude-code", VERSION, detect_meta, parse_meta, side_file=True)
TITLES = Source(
    "claude-code-titles",
    "claude-code",
    VERSION,
    detect_title,
    parse_title,
    side_file=True,
    passed_over={"no-session": "It names no session that has a transcript."},
)
SOURCES = (SPILLED_OUTPUT, AGENT_META, TITLES, claude_code_history.SOURCE, claude_code_documents.SOURCE)
