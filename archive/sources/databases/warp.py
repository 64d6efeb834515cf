"""The agent conversations in Warp's database, which also holds the terminal's history, settings and keys.

A conversation has a root task, and one for each subagent. A task is a Protocol Buffer, which is stored as a row for
each message. The numbers here are those of the fields in Warp's `task.proto`.
"""

import base64
from collections.abc import Iterator

from ....schemas import records as r
from ...times import from_iso, from_seconds
from .. import common, rows
from ..common import as_dict, as_list, as_name, as_text, prose
from ..contract import Record, Row, Source, Table
from ..places import databases
from . import warp_tools
from .chain import Chain
from .protobuf import Fields, each_field, texts_in
from .values import decoded

VERSION = 2

_TASK_DESCRIPTION = 2
_TASK_DEPENDENCIES = 3
_TASK_MESSAGES = 5
_MESSAGE_ID = 1
_TIMESTAMP = 14
_ENVELOPE = (_MESSAGE_ID, 7, 8, 11, 13, _TIMESTAMP)
_USER_QUERY = 2
_AGENT_OUTPUT = 3
_TOOL_CALL = 4
_TOOL_RESULT = 5
_SERVER_EVENT = 6
_REASONING = 15
_SKILL = 23
_MODEL_USED = 25
_INJECTED = (9, 16, 24)  # A query of Warp's own, a summary, and what other agents sent.
_EVENTS = {
    10: "todos",
    17: "code_review",
    18: "review_comments",
    19: "web_search",
    20: "web_fetch",
    21: "debug",
    22: "artifact",
    26: "agent_events",
}
_PASSED_OVER = {
    **rows.PASSED_OVER,
    "empty message": "A message with no words, or with data that only Warp's server reads.",
    "ai_queries": "A request that holds no prompt.",
}


class State(Chain):
    model: str | None = None


def _without_tokens(row: Row) -> Iterator[Row]:
    """Leave out what gives access to the conversation on Warp's server. A parent's id may be such a token."""
    data = as_dict(decoded(row["conversation_data"]))
    kept = {name: value for name, value in data.items() if not name.endswith(("_token", "parent_agent_id"))}
    yield row | {"conversation_data": kept}


def _as_messages(row: Row) -> Iterator[Row]:
    """Yield a row for each of the task's messages, and then one with the rest of it."""
    try:
        fields = list(each_field(row["task"]))
        rest = b"".join(encoded for number, _, encoded in fields if number != _TASK_MESSAGES)
        parent = Fields(rest).message(_TASK_DEPENDENCIES).text(1)
    except (ValueError, TypeError):
        yield row
        return
    names = {"conversation_id": row["conversation_id"], "task_id": row["task_id"], "parent_task_id": parent}
    messages = (value for number, value, _ in fields if number == _TASK_MESSAGES)
    for index, message in enumerate(messages):
        yield names | {"index": index, "message": message}
    yield row | names | {"task": rest}


@rows.row_parser
def parse(table: str, row: Row, _: Record, state: State) -> Iterator[r.Item]:
    conversation = as_text(row["conversation_id"])
    if table == "agent_conversations":
        data = as_dict(row["conversation_data"])
        parent = as_name(data.get("parent_conversation_id"))
        agent = as_name(data.get("agent_name"))
        yield r.Session(conversation, agent=agent, parent=parent, relation="subagent" if parent else None, revision=0)
        return
    if table == "ai_queries":
        yield from _query(conversation, row)
        return
    is_subtask = bool(row.get("parent_task_id"))
    session = r.scoped(conversation, as_text(row["task_id"])) if is_subtask else conversation
    if "message" not in row:
        title = Fields(base64.b64decode(row["task"])).text(_TASK_DESCRIPTION)
        task = r.Session(session, title or None, revision=from_iso(row.get("last_modified_at")), exists=True)
        if is_subtask:
            task.parent = conversation
            task.relation = "subagent"
        yield task
        return
    if session != state.session or row["index"] == 0:
        state.begin(session)
        state.model = None
    items = list(_message(conversation, Fields(base64.b64decode(row["message"])), state))
    yield from items or [r.Session(session), r.PassedOver("empty message")]


def _query(session: str, row: Row) -> Iterator[r.Item]:
    """Read a request's folder, and its prompt, which outlives the conversation."""
    cwd = as_name(row.get("working_directory"))
    at = from_iso(row.get("start_ts"))
    yield r.Session(session, cwd=cwd, revision=-(at or 0))  # The first request's folder wins.
    for part in as_list(decoded(row["input"])):
        text = as_name(as_dict(part.get("Query")).get("text") or part.get("query"))
        if text:
            key = r.scoped(session, common.fingerprint(row.get("exchange_id"), text))
            yield r.Fact("typed_prompt", key, {"text": text, "cwd": cwd}, session, at)
    yield r.PassedOver("ai_queries")


def _message(conversation: str, message: Fields, state: State) -> Iterator[r.Item]:
    kind = next((number for number in message.numbers() if number not in _ENVELOPE), _SERVER_EVENT)
    timestamp = message.message(_TIMESTAMP)
    at = from_seconds(timestamp.integer(1) + timestamp.integer(2) / 1e9)
    # The ids are unique across conversations, and a fork keeps them.
    key = message.text(_MESSAGE_ID) or state.key_of(message.blob(kind))
    body = message.message(kind)
    if kind in (_USER_QUERY, _SKILL):
        query = body.message(2) if kind == _SKILL else body
        yield from state.add(key, "human" if state.session == conversation else "injected", prose(query.text(1)), at)
    elif kind == _AGENT_OUTPUT:
        yield from state.add(key, "assistant", prose(body.text(1)), at, state.model)
    elif kind == _REASONING and body.text(1):
        yield from state.add(key, "assistant", [r.Thinking(body.text(1))], at, state.model)
    elif kind == _TOOL_CALL:
        call = warp_tools.tool_call(body)
        yield from state.add(key, "assistant", [call], at, state.model)
        task = warp_tools.subagent_task(body)
        if task:
            yield r.Session(r.scoped(conversation, task), spawned_by=call.key, revision=0)
    elif kind == _TOOL_RESULT:
        yield from state.add(key, "tool", [warp_tools.tool_result(body)], at)
    elif kind in _INJECTED:
        yield from state.add(key, "injected", prose("\n".join(texts_in(message.blob(kind)))), at)
    elif kind == _MODEL_USED:
        state.model = body.text(1) or None
    elif kind not in (_SERVER_EVENT, _REASONING):
        detail = "\n".join(texts_in(message.blob(kind))) or None
        yield r.Event(state.session, _EVENTS.get(kind, f"message {kind}"), at, detail, unknown=kind not in _EVENTS)


TABLES = (
    Table(
        "agent_conversations",
        ("conversation_id",),
        ("conversation_data",),
        prepare=_without_tokens,
        updated=("last_modified_at",),
        bearing=rows.stands_alone,
    ),
    Table(
        "agent_tasks",
        ("conversation_id", "id"),
        ("task_id", "task"),
        prepare=_as_messages,
        bearing=lambda row: row if "message" in row else None,
    ),
    Table("ai_queries", ("conversation_id", "id"), bearing=rows.stands_alone),
)
SOURCE = Source(
    "warp",
    "warp",
    VERSION,
    rows.is_dump_of("warp"),
    parse,
    State,
    folders=databases.warp,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=TABLES,
    database_names=("warp.sqlite",),
    listed_tables_only=True,
)
