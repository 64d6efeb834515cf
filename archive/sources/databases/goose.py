"""Goose's sessions: the rows of `sessions.db`, and the JSONL files that it wrote before and then imported.

An import or a fork copies messages, so a message is known by its time and content.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso, from_seconds
from .. import common, rows, totals
from ..common import as_count, as_dict, as_list, as_name, as_text, prose
from ..contract import Head, Record, Row, Source, Table
from ..places import databases
from .chain import Chain
from .values import as_exit_code, decoded

VERSION = 2

_PASSED_OVER = {**rows.PASSED_OVER, "empty message": "A message with no words and no calls."}
_NUMBERED_ID = re.compile(r"\d{8}_\d{1,5}")
_AUTOMATIC = ("sub_agent", "scheduled", "hidden")
_REQUESTS = ("toolRequest", "frontendToolRequest")
_NOT_SHOWN = ("redactedThinking", "toolConfirmationRequest", "actionRequired")
_NOTICES = ("systemNotification", "contextLengthExceeded", "summarizationRequested", "conversationCompacted")
_DECLINED = "The user has declined to run this tool"
_MILLISECONDS_ABOVE = 10_000_000_000


class State(Chain):
    id: str = ""
    is_automatic: bool = False
    provider: str | None = None


def _without_secrets(row: Row) -> Iterator[Row]:
    """Leave out how extensions are set up, as that has their environment variables and headers."""
    row = dict(row)
    extensions = as_dict(decoded(row.get("extension_data")))
    row["extension_data"] = {name: data for name, data in extensions.items() if name.startswith("todo")}
    recipe = as_dict(decoded(row.get("recipe_json")))
    row["recipe_json"] = {name: recipe[name] for name in ("title", "instructions", "prompt") if name in recipe}
    row["model_config_json"] = {"model_name": as_dict(decoded(row.get("model_config_json"))).get("model_name")}
    row.pop("user_recipe_values_json", None)
    yield row


def _with_content_decoded(row: Row) -> Iterator[Row]:
    """An image is found again only in a record's own strings."""
    yield row | {"content_json": decoded(row["content_json"])}


def _key(session_id: str, created_at: Any) -> str:
    """Goose numbers each day's sessions, so another machine, or a session after a deleted one, has the same id."""
    at = from_iso(created_at)
    return r.scoped(str(at // 1_000_000), session_id) if at and _NUMBERED_ID.fullmatch(session_id) else session_id


def _time(value: Any) -> int | None:
    return common.from_millis(value) if as_count(value) > _MILLISECONDS_ABOVE else from_seconds(value)


@rows.row_parser
def parse(table: str, row: Row, _: Record, state: State) -> Iterator[r.Item]:
    if table == "sessions":
        yield from _session(as_text(row["id"]), row, state)
        return
    if row["session_id"] != state.id:
        state.id = as_text(row["session_id"])
        state.begin(state.id)
    at = _time(row.get("created_timestamp"))
    if table == "messages":
        yield from _message(row["role"], row["content_json"], decoded(row.get("metadata_json")), at, state)
        return
    key = r.scoped(state.session, f"request {row['id']}")
    usage = _usage(row, "", key, as_name(row.get("model")), at, state)
    usage.anchor = key
    yield usage


def detect_log(head: Head) -> bool:
    return head.path.suffix == ".jsonl" and head.has("description", "message_count", "working_dir")


def parse_log(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    if "role" not in line:
        described = line | {"description": line["description"], "created_at": None}
        yield from _session(record.path.stem, described, state)
        return
    if not state.session:
        state.begin(record.path.stem)
    yield from _message(line["role"], line["content"], line.get("metadata"), _time(line.get("created")), state)


def _session(session_id: str, row: Row, state: State) -> Iterator[r.Item]:
    session = _key(session_id, row.get("created_at"))
    parent = as_name(row.get("parent_session_id"))
    state.id = session_id
    state.is_automatic = row.get("session_type") in _AUTOMATIC or bool(row.get("schedule_id"))
    state.provider = as_name(row.get("provider_name"))
    state.begin(session)
    described = r.Session(
        session,
        title=as_name(row.get("name") or row.get("description")),
        cwd=as_name(row.get("working_dir")),
        started_at=from_iso(row.get("created_at")),
        revision=from_iso(row.get("updated_at")) or 0,
        exists=True,
    )
    if parent:
        described.parent = _key(parent, row.get("parent_created_at"))
        described.relation = "subagent" if row.get("session_type") == "sub_agent" else "fork"
    elif state.is_automatic:
        described.run_by = "program"
    yield described
    model = as_name(as_dict(row.get("model_config_json")).get("model_name"))
    total = _usage(row, "accumulated_", r.scoped(session, "total"), model, described.started_at, state)
    yield from totals.running_totals([total])


def _usage(row: Row, prefix: str, key: str, model: str | None, at: int | None, state: State) -> r.Usage:
    usage = r.Usage(state.session, key, None, model, at, provider=state.provider)
    usage.cache_read = as_count(row.get(f"{prefix}cache_read_tokens"))
    usage.cache_write = as_count(row.get(f"{prefix}cache_write_tokens"))
    usage.input = max(as_count(row.get(f"{prefix}input_tokens")) - usage.cache_read - usage.cache_write, 0)
    usage.output = as_count(row.get(f"{prefix}output_tokens"))
    usage.reported_cost = common.as_cost(row.get(f"{prefix}cost"))
    if usage.reported_cost:
        usage.cost_source = f"goose:{as_name(row.get('cost_source')) or 'estimated'}"
    return usage


def _message(role: Any, content: Any, metadata: Any, at: int | None, state: State) -> Iterator[r.Item]:
    if not isinstance(content, list):
        raise TypeError
    said: list[r.Block] = []
    results: list[r.Block] = []
    items: list[r.Item] = []
    for part in content:
        kind = as_text(part["type"])
        if kind == "toolResponse":
            results += _result(part)
        elif kind in _REQUESTS:
            said.append(_call(part))
        elif kind in ("thinking", "reasoning"):
            _add_thinking(said, as_text(part.get("thinking") or part.get("text")))
        elif kind in ("text", "image"):
            said += _content(part)
        elif kind not in _NOT_SHOWN:
            items.append(r.Event(state.session, kind, at, as_name(part.get("msg")), unknown=kind not in _NOTICES))
    about = as_dict(metadata)
    author: r.Author = "assistant" if role == "assistant" else "human"
    if about.get("userVisible") is False or (author == "human" and state.is_automatic):
        author = "injected"
    model = as_name(as_dict(about.get("inference")).get("requestedModel"))
    items += state.add(_message_key("tool", results, at, state), "tool", results, at)
    items += state.add(_message_key(role, said, at, state), author, said, at, model)
    yield from items or [r.Session(state.session), r.PassedOver("empty message")]


def _message_key(role: Any, blocks: list[r.Block], at: int | None, state: State) -> str:
    if not blocks:
        return ""
    content = [block.key if isinstance(block, r.ToolCall | r.ToolResult) else block for block in blocks]
    # Subagents start side by side, in the same second, and are not forked.
    if at is None or state.is_automatic:
        return state.key_of(at, role, content)
    return common.numbered(state.seen, at, role, content)


def _add_thinking(blocks: list[r.Block], text: str) -> None:
    """Some providers' thinking is saved a word at a time."""
    if blocks and isinstance(blocks[-1], r.Thinking):
        blocks[-1].text += text
    elif text:
        blocks.append(r.Thinking(text))


def _content(part: dict[str, Any]) -> list[r.Block]:
    if part.get("type") == "image":
        return [r.Attachment(media_type=as_name(part.get("mimeType")), data=as_name(part.get("data")))]
    return prose(part.get("text") or as_dict(part.get("resource")).get("text"))


def _call(part: dict[str, Any]) -> r.ToolCall:
    request = as_dict(part.get("toolCall"))
    value = as_dict(request.get("value"))
    arguments = value.get("arguments", request.get("error"))
    call = common.tool_call(as_text(part.get("id")), value.get("name"), arguments)
    if call.name.endswith("text_editor"):  # Its `command` is "view", "write" and so on.
        call.command = None
    return call


def _result(part: dict[str, Any]) -> list[r.Block]:
    outcome = as_dict(part.get("toolResult"))
    value = outcome.get("value")
    fields = as_dict(value)
    parts = as_list(value) or as_list(fields.get("content"))
    # A result may be there twice, for the model and for the user.
    for_model = [part for part in parts if as_dict(part.get("annotations")).get("audience") != ["user"]]
    blocks = [block for part in for_model or parts for block in _content(part)]
    text = as_text(outcome.get("error")) or "\n".join(block.text for block in blocks if isinstance(block, r.Text))
    exit_code = as_exit_code(as_dict(fields.get("structuredContent")).get("exit_code"))
    refused = text.startswith(_DECLINED)
    failed = refused or outcome.get("status") == "error" or fields.get("isError") is True or bool(exit_code)
    images = [block for block in blocks if isinstance(block, r.Attachment)]
    return [r.ToolResult(as_text(part.get("id")), text, failed, exit_code, refused), *images]


_PARENT_CREATED_AT = "SELECT created_at FROM sessions AS parent WHERE parent.id = sessions.parent_session_id"
TABLES = (
    Table(
        "sessions",
        ("id",),
        ("working_dir", "extension_data"),
        added=(("parent_created_at", _PARENT_CREATED_AT),),
        prepare=_without_secrets,
        updated=("updated_at", "name"),
        bearing=lambda row: [row.get(name) for name in ("created_at", "session_type", "schedule_id", "provider_name")],
    ),
    Table("messages", ("session_id", "id"), ("role", "content_json"), prepare=_with_content_decoded),
    Table("usage_ledger", ("session_id", "id"), bearing=rows.stands_alone),
)
DATABASE = Source(
    "goose",
    "goose",
    VERSION,
    rows.is_dump_of("goose"),
    parse,
    State,
    folders=databases.goose,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=TABLES,
    database_names=("sessions/sessions.db",),
    listed_tables_only=True,
)
LOG = Source("goose-log", "goose", VERSION, detect_log, parse_log, State, passed_over=_PASSED_OVER)
SOURCES = (DATABASE, LOG)
