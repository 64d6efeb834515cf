"""Hermes Agent's state.db, as rows: for each session its usage by model, its own row, then its messages."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ... import jsontext
from ...times import from_seconds
from .. import common, rows
from ..common import as_dict, as_name, as_text, fingerprint
from ..contract import Head, Record, Row, RowState, Source, Table
from ..places import agents
from ..rows import row_parser, stands_alone
from . import turns
from . import usage as hermes_usage

VERSION = 6

_OWN_ID = re.compile(r"\d{8}_\d{6}_")
# The columns of `sessions` that bear on how its messages are read.
_BEARING = ("source", "parent_session_id", "model_config", "model", "title", "started_at")
_PASSED_OVER = {
    **rows.PASSED_OVER,
    "system_prompts": "Hermes's own instructions, which many sessions share.",
    "session_model_usage": "Its counts are given with its session's row.",
    "async_delegations": "A subagent that runs in the background. Its result becomes a message.",
    "compression_locks": "A lock that is held while a session is compacted.",
    "telegram_dm_topic_bindings": "Which chat topic shows which session.",
    "empty message": "A message with no words and no calls.",
}
_COPYING_GAP = 1_000_000  # /branch copies history with new times: rows less than this far apart, from the start on.
_MOST_AWAITED = 64


class Branch(Struct, array_like=True):
    parent: str
    copied_rows: int = 0


class Original(Struct, array_like=True):
    """A message that compaction may write again."""

    scope: str
    count: int
    at: int | None


class History(Struct):
    """The messages of a session that ended in a compaction. Its successor begins with copies of some."""

    messages: dict[str, Original] = field(default_factory=dict)  # By a digest of the provisional key.
    last: str = ""


class Current(Struct):
    """The session whose messages are being read."""

    id: str = ""
    key: str = ""
    title: str | None = None
    model: str | None = None
    is_automatic: bool = False  # Another agent or the scheduler writes its prompts.
    copied_until: int | None = None
    rows: int = 0
    last: str = r.ROOT
    last_live: str = r.ROOT
    seen: dict[str, int] = field(default_factory=dict)
    # Compaction in place writes the turns that it keeps again. These are the summarised ones.
    compacted: dict[str, Original] = field(default_factory=dict)
    was_compacted: bool = False
    replaying: bool = False
    inherited: History | None = None  # Its predecessor's, until the copies are over.


class State(RowState):
    models: list[dict[str, Any]] = field(default_factory=list)
    branches: dict[str, Branch] = field(default_factory=dict)
    histories: dict[str, History] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)  # For sessions whose key is not their id.
    session: Current = field(default_factory=Current)


def detect(head: Head) -> bool:
    return head.data.startswith(b'{"source":"hermes","table":')


@row_parser
def parse(table: str, row: Row, record: Record, state: State) -> Iterator[r.Item]:
    if table == "sessions":
        yield from _session(row, record.path, state)
    elif table == "messages":
        yield from _message_row(row, record.path, state)
    else:
        if table == "session_model_usage":
            state.models.append({**row})
        yield r.PassedOver(table)
        return
    current = state.session
    if current.key != current.id:  # With every row, as each is forgotten if the session was under its bare id.
        yield r.FormerKey("session", current.id, current.key)


def _key(session_id: str, path: PurePosixPath, state: State, chosen_by_client: bool = False) -> str:
    """Returns a session's key. Profiles can share an id that the API server made from a prompt, or was given."""
    if path.match("profiles/*/*") and (chosen_by_client or session_id.startswith("api-")):
        state.keys[session_id] = r.scoped(f"profiles/{path.parent.name}", session_id)
        common.trim(state.keys)
    return state.keys.get(session_id, session_id)


def _session(row: dict[str, Any], path: PurePosixPath, state: State) -> Iterator[r.Item]:
    session_id = as_text(row["id"])
    chosen_by_client = row.get("source") == "api_server" and not common.UUID.search(session_id)
    key = _key(session_id, path, state, chosen_by_client and not row.get("parent_session_id"))
    started_at = from_seconds(row.get("started_at"))
    relation = _relation(row)
    parent = _key(row["parent_session_id"], path, state) if relation else None
    current = Current(session_id, key, as_name(row.get("title")), as_name(row.get("model")))
    current.is_automatic = relation == "subagent" or row.get("source") in ("subagent", "cron")
    state.session = current
    if parent and relation == "fork":
        current.copied_until = started_at
        state.branches[key] = Branch(parent)
        common.trim(state.branches)
    elif parent and relation == "resume":
        current.inherited = state.histories.pop(parent, None)
    if row.get("end_reason") == "compression":
        state.histories[key] = History()
        common.trim(state.histories, _MOST_AWAITED)
    yield r.Session(
        key,
        current.title,
        cwd=as_name(row.get("cwd")),
        branch=as_name(row.get("git_branch")),
        parent=parent,
        relation=relation,
        started_at=started_at,
        weight=1,
        revision=0,  # The same wherever in the file the row comes.
        exists=True,
    )
    model_rows = [used for used in state.models if used.get("session_id") == session_id]
    state.models = []
    yield from hermes_usage.totals(key, row, model_rows)


def _relation(row: dict[str, Any]) -> r.Relation | None:
    """Returns what the session is to its parent. A mark counts only if it names that parent, as it is inherited."""
    parent = as_name(row.get("parent_session_id"))
    marks = as_dict(common.json_or_text(row.get("model_config")))
    if parent is None:
        return None
    if marks.get("_branched_from") == parent:
        return "fork"
    if marks.get("_reset_from") == parent:  # A fresh start, which inherits nothing.
        return None
    if row.get("source") == "subagent" or marks.get("_delegate_from") == parent:
        return "subagent"
    return "resume"


def _decoded(text: str) -> Any:
    return msgspec.json.decode(jsontext.mend(text.encode()))


def _messages_in(row: dict[str, Any], current: Current) -> list[r.Message]:
    role = as_text(row["role"])
    content = row.get("content")
    if isinstance(content, str) and content.startswith("\0json:"):
        content = _decoded(content.removeprefix("\0json:"))
    if role == "tool":
        return turns.answered(current.key, row.get("tool_call_id"), content)
    automatic = current.is_automatic or row.get("display_kind") not in (None, "", "skill_invocation", "steer")
    thinking = row.get("reasoning") or row.get("reasoning_content")
    calls = _decoded(row["tool_calls"]) if row.get("tool_calls") else None
    return turns.said(current.key, role, content, thinking, automatic) + turns.calls_in(current.key, calls)


def _first_holder(at: int | None, state: State) -> str:
    """Returns the session that first held this row."""
    current = state.session
    if current.copied_until and at and at - current.copied_until < _COPYING_GAP:
        current.copied_until = at
        state.branches[current.key].copied_rows = current.rows + 1
    else:
        current.copied_until = None
    holder = current.key
    for _ in state.branches:  # This many steps at most, in case the branches form a cycle.
        branch = state.branches.get(holder)
        if branch is None or current.rows >= branch.copied_rows:
            break
        holder = branch.parent
    return holder


def _message_row(row: dict[str, Any], path: PurePosixPath, state: State) -> Iterator[r.Item]:
    session_id = as_text(row["session_id"])
    at = from_seconds(row.get("timestamp"))
    if session_id != state.session.id:
        state.session = Current(session_id, _key(session_id, path, state))
    current = state.session
    messages = _messages_in(row, current)
    scope = _first_holder(at, state)
    is_compacted = bool(row.get("compacted"))
    is_undone = row.get("active") == 0 and not is_compacted
    is_summary = as_text(row.get("content")).startswith(turns.SUMMARIES)
    if is_summary or (current.was_compacted and not is_compacted and not is_undone):
        current.replaying = True
    current.rows += 1
    current.was_compacted = is_compacted or (is_undone and current.was_compacted)
    for message in messages:
        provisional_key = message.key
        digest = fingerprint(provisional_key)
        original = current.compacted.get(digest)
        if original and (current.replaying or original.at == at):
            if not is_compacted:
                del current.compacted[digest]
            yield turns.placed(message, original.scope, original.count, at, current.model)
        else:
            current.replaying = is_summary
            own = Original(scope, turns.counted(current.seen, message, scope), at)
            original = _inherited(message, digest, current) or own
            if is_compacted:
                current.compacted[digest] = original
                common.trim(current.compacted)
            turns.placed(message, original.scope, original.count, at, current.model)
            yield _chained(message, is_undone, current)
            # Version 2 scoped each key by a bare id, and took a successor's copies for its own messages.
            former = turns.final_key(provisional_key, scope.rpartition(r.SCOPE_SEPARATOR)[2], own.count)
            if former != message.key:
                yield r.FormerKey("message", former, message.key)
        if not is_undone and (history := state.histories.get(current.key)):
            history.messages[digest] = original
            history.last = digest
            common.trim(history.messages)
    if is_undone:
        yield r.Link(current.key, r.scoped(current.key, f"undone/{row['id']}"), current.last_live, glued=False)
    if current.title:  # Said again after each message, it outranks the title in an older copy of the database.
        yield r.Session(current.key, current.title, weight=1)
    if not messages:
        yield r.PassedOver("empty message")


def _inherited(message: r.Message, digest: str, current: Current) -> Original | None:
    """Returns the predecessor's message that this one copies. The copies end with the last that it had."""
    history = current.inherited
    if history is None:
        return None
    original = history.messages.pop(digest, None)
    is_new_turn = original is None and message.author != "injected" and not _is_summary(message)
    if is_new_turn or digest == history.last:
        current.inherited = None
    return original


def _is_summary(message: r.Message) -> bool:
    """A summary may also have the assistant's role, or be joined to a turn that was kept."""
    words = turns.words_of(message.blocks)
    return any(opening in words for opening in turns.SUMMARIES)


def _chained(message: r.Message, is_undone: bool, current: Current) -> r.Message:
    message.depth = 1  # With a depth, the database's order wins over that of a trace, which lacks some rows.
    if is_undone:
        message.parent = current.last
        message.glued = False
    else:
        message.parent = current.last_live
        current.last_live = message.key
    current.last = message.key
    return message


def _bearing(row: Row) -> object:
    return [row.get(column) for column in _BEARING], row.get("end_reason") == "compression"


def _context(row: Row) -> str | None:
    """Returns the parent, if the session may begin with copies of its messages, or cannot name it without its row."""
    parent = as_name(row.get("parent_session_id"))
    relation = _relation(row)
    if relation is None or (relation == "subagent" and _OWN_ID.match(parent or "")):
        return None
    return parent


TABLES = (
    Table("system_prompts", ()),
    Table("session_model_usage", ("session_id",), updated=("last_seen",), bearing=stands_alone, totals=True),
    Table(
        "sessions",
        ("id",),
        ("source", "started_at"),
        updated=("title", "ended_at", "message_count", "rewind_count", "output_tokens"),
        bearing=_bearing,
        totals=True,
        context=_context,
    ),
    Table("messages", ("session_id", "id"), ("role", "timestamp")),
)
SOURCE = Source(
    "hermes",
    "hermes",
    VERSION,
    detect,
    parse,
    State,
    folders=agents.hermes,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=TABLES,
    database_names=("state.db",),
)
SOURCES = (SOURCE,)
