"""Files and tables that no parser knows. They are kept, so that a later Threadkeep can read them.

All that is read of them is which session each record belongs to, so that `forget` reaches it.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec

from ...schemas import records as r
from ..sources.common import UUID
from ..sources.contract import Head, Record, Source
from .accounting import NotCopied, members_of


class TranscriptFolder(NamedTuple):
    """A folder in which a tool keeps its sessions and nothing else. The patterns are regexes."""

    origin: str
    home: str  # The usual name of the tool's own folder.
    inside: str  # The paths below that. A group named `session` gives the key of a session that is no plain UUID.
    # Its layout, by which it is known where a variable has moved its own folder.
    anywhere: str | None = None


# Where a session's folder also has settings and copies of the user's files, only what looks like a log is taken.
_LOG = r"[^/]*(?:\.(?:jsonl|ndjson|pb|bin|msgpack)|(?:message|conversation|transcript)[^/]*)"
_TASK_LOG = rf"tasks/(?P<session>[^/]+)/{_LOG}"
_KIMI_CODE_LOG = rf"sessions/wd_[^/]+/(?P<session>[^/]+)/(?:agents/[^/]+/)?{_LOG}"
_VIBE_LOG = rf"session/session_\d+_\d+_(?P<session>\w+)/{_LOG}"
_GROK_LOG = rf"[^/]+/(?!chat_history|events|rewind|hunk){_LOG}"
# Left out on purpose: Gemini CLI's tmp/ also has programs and shell history, Cursor's projects/ has
# MCP logins, and the folders inside a Copilot session have copies of the user's own files.
FOLDERS = (
    TranscriptFolder("claude-code", r"\.claude", r"projects/[^/]+/.+", r"projects/(?:[A-Za-z]-)?-[^/]+/.+"),
    TranscriptFolder("codex", r"\.codex", r"(?:archived_)?sessions/.+", r"(?:archived_sessions|sessions/\d{4})/.+"),
    TranscriptFolder("gemini-cli", r"\.gemini", r"tmp/[^/]+/chats/.+"),
    TranscriptFolder("antigravity", r"antigravity[\w-]*", r"brain/[^/]+/\.system_generated/logs/.+"),
    TranscriptFolder("pi", r"\.pi/agent", r"sessions/.+", r"sessions/--[^/]*--/.+"),
    TranscriptFolder("copilot-cli", r"\.copilot", r"session-state/[^/]+(?:/[^/]+)?"),
    TranscriptFolder("cursor", r"\.cursor", r"projects/[^/]+/agent-transcripts/.+"),
    TranscriptFolder("opencode", r"opencode", r"storage/message/.+"),
    TranscriptFolder("continue", r"\.continue", r"sessions/(?!sessions\.json)[^/]+"),
    TranscriptFolder("qwen-code", r"\.qwen", r"projects/[^/]+/chats/.+"),
    TranscriptFolder("deepseek-harness", r"\.dsh", r"sessions/.+"),
    TranscriptFolder("amp", r"amp", r"threads/T-[^/]+"),
    TranscriptFolder("droid", r"\.factory", r"sessions/.+"),
    TranscriptFolder("vscode-copilot", r"(?:workspace|global)Storage", r"(?:[^/]+/c|emptyWindowC)hatSessions/[^/]+"),
    TranscriptFolder("cline", r"\.cline/data", rf"(?:sessions|tasks)/(?P<session>[^/]+)/{_LOG}"),
    TranscriptFolder("cline", r"saoudrizwan\.[\w-]+", _TASK_LOG),
    TranscriptFolder("roo", r"rooveterinaryinc\.[\w-]+", _TASK_LOG),
    TranscriptFolder("kilo", r"(?:kilocode\.kilo-code|\.kilocode/cli/global)", _TASK_LOG),
    TranscriptFolder("kimi-code", r"\.kimi-code", _KIMI_CODE_LOG, _KIMI_CODE_LOG),
    TranscriptFolder("kimi-cli", r"\.kimi", rf"sessions/[^/]+/[^/]+/{_LOG}", rf"sessions/[0-9a-f]{{32}}/[^/]+/{_LOG}"),
    TranscriptFolder("grok-build", r"\.grok", rf"sessions/[^/]+/{_GROK_LOG}", rf"sessions/[^/]*%[^/]+/{_GROK_LOG}"),
    TranscriptFolder("mistral-vibe", r"\.vibe/logs", _VIBE_LOG, _VIBE_LOG),
    TranscriptFolder("kiro", r"\.kiro", rf"sessions/(?:cli|[^/]+/(?P<session>sess_[^/]+))/{_LOG}"),
    TranscriptFolder("goose", r"goose(?:/data)?", r"sessions/(?P<session>\d+_\d+)\.[^/]+"),
    TranscriptFolder("openclaw", r"\.openclaw[\w-]*/agents/[^/]+", rf"sessions/(?![^/]*trajectory){_LOG}"),
)
_NAME_ENDS = ("-unknown-json", "-unknown-text")
_DUMPED_ROW = re.compile(rb'\{"source":"[^"]*","table":"((?:[^"\\]|\\.)*)","(row|not_copied)":')
_SESSION_KEY = re.compile(r"(?:session|conversation|thread|chat)_?(?:id|uuid)", re.I)
_SESSION_TABLE = re.compile(r"(?:\w+_)?(?:session|conversation|thread|chat)s?(?:_?v?\d+|_new)?", re.I)


class _State(msgspec.Struct):
    session: str = ""  # The last one that the file named.


class Location(NamedTuple):
    origin: str
    inside: PurePosixPath  # The path from the transcript folder on.
    session: str | None  # The key that the path gives.


def locate(path: PurePosixPath, *, is_stored: bool) -> Location | None:
    """Find the transcript folder that the path is in.

    Other tools copy these layouts, so a layout alone counts only for a file that `is_stored`
    already.
    """
    for folder in FOLDERS:
        found = re.search(f"/{folder.home}/({folder.inside})$", f"/{path}")
        if not found and is_stored and folder.anywhere:
            found = re.search(f"/({folder.anywhere})$", f"/{path}")
        if found:
            inside = PurePosixPath(found[1])
            # A part that starts with a dash spells out a working folder.
            names = "/".join(part for part in inside.parts if not part.startswith("-"))
            return Location(folder.origin, inside, found.groupdict().get("session") or _first_uuid(names))
    return None


def source_for(head: Head) -> Source | None:
    """Return a stand-in for the missing parser, if the file is in a transcript folder and holds
    anything.
    """
    found = locate(head.path, is_stored=True)
    if found is None or not head.data.strip():
        return None
    return stand_in(found.origin, is_json=bool(head.records))


@cache
def stand_in(origin: str, *, is_json: bool) -> Source:
    return Source(
        name=f"{origin}-unknown-{'json' if is_json else 'text'}",
        origin=origin,
        version=1,
        detect=lambda _: False,
        parse=_parse_json if is_json else _parse_text,
        state=_State,
        layout="json" if is_json else "text",
        side_file=True,
    )


def is_stand_in(source_name: str) -> bool:
    return source_name.endswith(_NAME_ENDS)


def _file_kind(path: PurePosixPath) -> r.PassedOver:
    """Name the kind by the suffix alone, since a file's name may be a session's title."""
    return r.PassedOver(f"file *{path.suffix}")


def _session_in_path(path: PurePosixPath) -> str | None:
    found = locate(path, is_stored=True)
    return found.session if found else None


def _first_uuid(text: str) -> str | None:
    found = UUID.search(text)
    return found[0] if found else None


def _parse_text(record: Record, _: _State) -> Iterator[r.Item]:
    yield _file_kind(record.path)
    session = _session_in_path(record.path) or _first_uuid(record.data.decode())
    if session:
        yield r.Session(session)


def _parse_json(record: Record, state: _State) -> Iterator[r.Item]:
    value = msgspec.json.decode(record.data)
    yield _file_kind(record.path)
    own = _session_in_path(record.path)
    named = [own] if own else _sessions_in(value)
    if named:
        state.session = named[-1]
        yield from map(r.Session, named)
        return
    # An id under a key that we do not know may be a session's. In a file's first record, it usually
    # is.
    some_id = _first_uuid(record.data.decode())
    if some_id:
        state.session = state.session or some_id
        yield r.Replay(some_id)
    if state.session:
        yield r.Session(state.session)


def _sessions_in(value: Any) -> list[str]:
    named = (item for key, item in members_of(value) if isinstance(item, str) and _SESSION_KEY.fullmatch(key))
    return list(dict.fromkeys(filter(None, named)))


def session_column(table: str, columns: list[str]) -> str | None:
    """Return the column by which a table's rows name their session, if it has one."""
    for column in columns:
        if _SESSION_KEY.fullmatch(column):
            return column
    if "id" in columns and _SESSION_TABLE.fullmatch(table):
        return "id"
    for column in columns:
        if column.lower().endswith(("_session_id", "_thread_id", "_conversation_id")):
            return column
    return None


def items_of_new_table(source: Source, record: Record) -> list[r.Item] | None:
    """Return the items of a database's record, unless it is a row of a table that the source lists."""
    found = _DUMPED_ROW.match(record.data)
    if found is None:
        return None
    name, content = found.groups()
    if content == b"row" and any(table.name.encode() == name for table in source.tables):
        return None
    line = msgspec.json.decode(record.data)
    table = line["table"]
    if content == b"not_copied":
        size = line["not_copied"]
        return [NotCopied(f"table {table}", int(size["rows"]), int(size["bytes"]))]
    items: list[r.Item] = [r.PassedOver(table if table in source.passed_over else f"table {table}")]
    column = session_column(table, list(line["row"]))
    if column:
        items.append(r.Session(str(line["row"][column])))
    return items
