"""OpenCode sessions, as the rows of its database or of its older `storage` folder. A session's rows come together."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from ... import jsontext
from .. import common, rows, totals
from ..common import as_count, as_dict, as_name, as_text
from ..contract import Head, NoState, Record, Row, Source
from ..places import agents
from ..rows import row_parser
from . import tables
from . import v1 as opencode_v1
from . import v2 as opencode_v2
from .entries import Current, State, created

VERSION = 4

_READERS = {
    "message": opencode_v1.message,
    "part": opencode_v1.part,
    "session_message": opencode_v2.message,
    "session_part": opencode_v2.part,
}
_SIDE_TABLES = {
    "todo": "The to-do list, which repeats the last call that wrote it.",
    "blob_ref": "Which attached files a message has. They are stored with it.",
    "session_input": "Prompts as they were queued. Each becomes a message.",
    "schedule": "A prompt that is sent on a timer. Each run becomes a message.",
    "job": "A background task. Its result becomes a message.",
    "session_context_epoch": "Bookkeeping for the system prompt.",
    "instruction_entry": "Bookkeeping for the system prompt.",
    "instruction_state": "Bookkeeping for the system prompt.",
}
_PASSED_OVER = {
    **rows.PASSED_OVER,
    **opencode_v1.PASSED_OVER,
    **opencode_v2.PASSED_OVER,
    **_SIDE_TABLES,
    "torn session": "A half-written copy of a session's file, which is also read by itself.",
}
_UNTITLED = ("New session - ", "Child session - ")


def detect(head: Head) -> bool:
    return head.data.startswith(b'{"source":"opencode","table":')


def detect_version_2(head: Head) -> bool:
    return head.data.startswith(b'{"source":"opencode-2","table":')


@row_parser
def parse(table: str, row: Row, _: Record, state: State) -> Iterator[r.Item]:
    if table == "session" and "data" in row:
        return _session_file(row, state)
    if table in ("session", "session_v2"):
        return _session_row(row, table == "session_v2", state)
    if table in _READERS:
        return _READERS[table](as_text(row["session_id"]), row, _data_in(row), state)
    # A prompt that still waits for the agent. It becomes a message when it is delivered, unless it is withdrawn.
    waiting = as_text(row.get("payload") or row["data"])
    return iter([r.Event(as_text(row["session_id"]), "queued", created(row, {}), waiting)])


def _data_in(row: dict[str, Any]) -> Any:
    data = row.get("data") or {}
    if not isinstance(data, str):
        return data
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # JavaScript cuts strings in the middle of a character.
        return msgspec.json.decode(jsontext.mend(data.encode()))


def _described(fields: dict[str, Any]) -> r.Session:
    session = as_text(fields["id"])
    title = as_text(fields.get("title"))
    updated = as_count(fields.get("time_updated") or as_dict(fields.get("time")).get("updated"))
    described = r.Session(
        session,
        title=None if title.startswith(_UNTITLED) else title,
        cwd=as_name(fields.get("directory")),
        started_at=created(fields, fields),
        revision=updated * 2 or None,  # It leaves room for a revert at the same time to outrank it.
        tool_version=as_name(fields.get("version")),
    )
    if parent := as_name(fields.get("parent_id") or fields.get("parentID")):
        described.parent = parent
        described.relation = "subagent"
    elif original := as_name(fields.get("fork_session_id")):
        described.parent = original
        described.relation = "fork"
    return described


def _revert(fields: dict[str, Any]) -> tuple[str | None, str | None]:
    revert = as_dict(common.json_or_text(fields.get("revert")))
    return as_name(revert.get("messageID")), as_name(revert.get("partID"))


def _begin(session: r.Session, first_parent: str | None, state: State) -> r.Link:
    """Starts on a session's rows. The link tells a fork from its original, which has it before the first message."""
    state.session = session.session
    state.is_subagent = session.relation == "subagent"
    state.message = Current()
    state.last = first_parent
    state.depth = 1
    state.prompt = None
    state.old_messages = {}
    state.replies = {}
    return r.Link(session.session, r.scoped(session.session, "start"), first_parent, session.started_at)


def _session_row(fields: dict[str, Any], is_version_2: bool, state: State) -> Iterator[r.Item]:
    session = _described(fields)
    session.exists = True
    session.leaf = r.scoped(session.session, "end")  # There is no such entry: it lifts an earlier revert.
    was_migrated = is_version_2 and state.session == session.session
    if was_migrated:
        state.last = r.ROOT
    else:
        yield _begin(session, r.ROOT, state)
    state.is_version_2 = is_version_2
    state.revert = _revert(fields)
    state.revision = session.revision
    yield session
    yield from totals.running_totals([_total(session, fields)])


def _total(session: r.Session, fields: dict[str, Any]) -> r.Usage:
    """Reads a session's totals. Some requests, such as the one for its title, are nowhere else, and name no model."""
    total = r.Usage(session.session, r.scoped(session.session, "total"), None, None, session.started_at)
    total.input = as_count(fields.get("tokens_input"))
    total.cache_read = as_count(fields.get("tokens_cache_read"))
    total.cache_write = as_count(fields.get("tokens_cache_write"))
    total.reasoning = as_count(fields.get("tokens_reasoning"))
    total.output = as_count(fields.get("tokens_output")) + total.reasoning
    total.reported_cost = common.as_cost(fields.get("cost"))
    total.cost_source = "opencode:estimated"
    return total


def _session_file(row: dict[str, Any], state: State) -> Iterator[r.Item]:
    """Reads the copy of a session's file that comes with each of its messages' files."""
    if isinstance(row["data"], str):
        yield r.PassedOver("torn session")
        return
    fields = {**row["data"], **row}
    session = _described(fields)
    session.exists = True
    yield _begin(session, None, state)
    yield session
    yield _end_of_main_path(session, fields)


def _end_of_main_path(session: r.Session, fields: dict[str, Any]) -> r.Session:
    message_id, part_id = _revert(fields)
    if message_id is None:
        leaf = r.scoped(session.session, "end")
    else:
        leaf = opencode_v1.link_before(session.session, part_id or message_id)
    # If the session has since moved to the database, that knows better.
    return r.Session(session.session, leaf=leaf, weight=-1, revision=session.revision)


def claims_session_file(path: PurePosixPath) -> bool:
    return path.match("opencode/storage/session/*/ses*.json")


def detect_session_file(head: Head) -> bool:
    return head.path.match("storage/session/*/ses*.json") and head.has("id")


def parse_session_file(record: Record, _: NoState) -> Iterator[r.Item]:
    """Reads a session's own file in `storage`. A revert or a new title changes it, and no message's file."""
    fields = msgspec.json.decode(record.data)
    session = _described(fields)
    yield session
    yield _end_of_main_path(session, fields)


SOURCE = Source(
    "opencode",
    "opencode",
    VERSION,
    detect,
    parse,
    State,
    folders=agents.opencode,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=tables.OF_VERSION_1,
    database_names=("opencode*.db",),
)
# A database that OpenCode 2 made need not have the old tables.
VERSION_2 = replace(
    SOURCE,
    name="opencode-2",
    detect=detect_version_2,
    folders=None,
    tables=tables.OF_VERSION_2,
)
SESSION_FILE = Source(
    "opencode-session",
    "opencode",
    VERSION,
    detect_session_file,
    parse_session_file,
    claims=claims_session_file,
    side_file=True,
)
SOURCES = (SOURCE, VERSION_2, SESSION_FILE)
