"""The conversations in the database of Kiro's command line, which also holds its logins and the shell's history.

A conversation is one document, which is stored as a row for each exchange.
"""

from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ...times import from_iso
from .. import common, rows
from ..common import as_count, as_dict, as_list, as_name, as_text, from_millis, prose
from ..contract import Record, Row, Source, Table
from ..places import databases
from .chain import Chain
from .values import as_exit_code, decoded, words_in

VERSION = 2

_PASSED_OVER = {**rows.PASSED_OVER, "empty exchange": "An exchange with no words and no calls."}
# The rest of the document is how tools, hooks and servers are set up, which may hold their keys.
_KEPT = ("next_message", "transcript", "latest_summary", "model", "model_info", "user_turn_metadata", "tangent_state")
_CANCELLED = "Tool use was cancelled by the user"


def _as_exchanges(row: Row) -> Iterator[Row]:
    """Yield a row for each exchange, and then one with the rest of the conversation."""
    document = as_dict(decoded(row.get("value")))
    session = row.get("conversation_id") or document.get("conversation_id")
    kept = {name: document[name] for name in _KEPT if name in document}
    _drop_variables([document.get("history"), kept])
    for index, exchange in enumerate(as_list(document.get("history"))):
        yield {"conversation_id": session, "index": index, "exchange": exchange}
    yield row | {"conversation_id": session, "value": kept if document else None}


def _drop_variables(value: Any) -> None:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            as_dict(item.get("env_state")).pop("environment_variables", None)
            pending += item.values()
        elif isinstance(item, list):
            pending += item


@rows.row_parser
def parse(_: str, row: Row, __: Record, state: Chain) -> Iterator[r.Item]:
    session = as_name(row["conversation_id"])
    if session is None or not (row.get("exchange") or isinstance(row.get("value"), dict)):
        yield r.Problem("bad_record", "A conversation that is not JSON, or has no id.")
        return
    if session != state.session or row.get("index") == 0:
        # Compaction empties the history, so what comes first may follow messages that are stored already.
        state.begin(session, first_parent=None)
    if "exchange" in row:
        yield from list(_exchange(row["exchange"], state)) or [r.Session(session), r.PassedOver("empty exchange")]
        return
    started_at = from_millis(row.get("created_at"))
    revision = as_count(row.get("updated_at"))
    yield r.Session(session, cwd=as_name(row.get("key")), started_at=started_at, revision=revision, exists=True)
    summary = row["value"].get("latest_summary")
    if summary:
        text, about = summary if isinstance(summary, list) else (summary, None)
        at = from_millis(as_dict(about).get("stream_end_timestamp_ms"))
        key = r.scoped(session, common.fingerprint(text))
        yield r.Message(session, key, "user", "injected", prose(text), at, parent=r.ROOT, glued=True, depth=1)


def _exchange(exchange: Any, state: Chain) -> Iterator[r.Item]:
    if isinstance(exchange, list):  # The first releases saved a pair.
        exchange = dict(zip(("user", "assistant"), exchange, strict=True))
    user = as_dict(exchange.get("user"))
    request = as_dict(exchange.get("request_metadata"))
    asked_at = from_iso(user.get("timestamp")) or from_millis(request.get("request_start_timestamp_ms"))
    for kind, content in as_dict(user.get("content")).items():
        results: list[r.Block] = [_result(result, kind) for result in as_list(content.get("tool_use_results"))]
        ids = [result.key for result in results if isinstance(result, r.ToolResult)]
        yield from state.add(state.key_of("results", asked_at, ids), "tool", results, asked_at)
        blocks = prose(content.get("prompt")) + [r.Attachment() for _ in as_list(user.get("images"))]
        yield from state.add(state.key_of("prompt", asked_at, content.get("prompt")), "human", blocks, asked_at)
    assistant = as_dict(exchange.get("assistant"))
    reply = as_dict(assistant.get("ToolUse") or assistant.get("Response"))
    blocks = prose(reply.get("content")) + [_call(call) for call in as_list(reply.get("tool_uses"))]
    at = from_millis(request.get("stream_end_timestamp_ms")) or from_iso(assistant.get("timestamp"))
    key = state.key_of("reply", reply.get("message_id"), reply.get("content"))
    yield from state.add(key, "assistant", blocks, at, as_name(request.get("model_id")))


def _call(use: dict[str, Any]) -> r.ToolCall:
    call = common.tool_call(as_text(use["id"]), use.get("name"), use.get("args"))
    if call.name not in ("execute_bash", "execute_cmd", "shell"):  # Other tools' `command` is "create" and so on.
        call.command = None
    return call


def _result(result: dict[str, Any], kind: str) -> r.ToolResult:
    texts = []
    exit_code = None
    for part in as_list(result.get("content")):
        output = part.get("Json")
        status = as_dict(output).get("exit_status")
        if status is not None:
            exit_code = as_exit_code(decoded(status))
            output = [output.get("stdout"), output.get("stderr")] if any(map(output.get, ("stdout", "stderr"))) else ""
        texts.append(as_text(part.get("Text")) or words_in(output))
    text = "\n".join(texts)
    refused = kind == "CancelledToolUses" or text.startswith(_CANCELLED)
    failed = refused or result.get("status") == "Error" or bool(exit_code)
    return r.ToolResult(as_text(result["tool_use_id"]), text, failed, exit_code, refused)


def _bearing(row: Row) -> Row | None:
    return row if "exchange" in row else None


TABLES = (
    Table(
        "conversations_v2",
        ("conversation_id", "key"),
        ("value",),
        prepare=_as_exchanges,
        updated=("updated_at",),
        bearing=_bearing,
    ),
    # The older table has one conversation for each folder.
    Table("conversations", ("key",), prepare=_as_exchanges, bearing=_bearing),
)
SOURCE = Source(
    "kiro-database",
    "kiro",
    VERSION,
    rows.is_dump_of("kiro-database"),
    parse,
    Chain,
    folders=databases.kiro,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=TABLES,
    database_names=("kiro-cli/data.sqlite3",),
    listed_tables_only=True,
)
