"""The chats of Cursor's editor, in the table of keys and values that it keeps beside its settings and logins.

A chat's row lists its messages ("bubbles") in order, and each bubble has a row of its own. They are stored in that
order, each with its place, so that a bubble which is saved again can be read by itself.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from ....schemas import records as r
from ...times import from_iso
from .. import common, retellings, rows
from ..common import as_count, as_dict, as_list, as_name, as_text, from_millis, prose
from ..contract import Record, Row, RowState, Source, Table
from ..cursor import EDITOR_RANK
from ..places import databases
from .values import as_exit_code, decoded, text_in, words_in

VERSION = 2

_USER = 1
_ASSISTANT = 2
_PASSED_OVER = {
    **rows.PASSED_OVER,
    "messageRequestContext": "The open files and git status that went with a prompt.",
    "deleted": "A key whose value Cursor has cleared.",
    "empty chat": "A chat that was opened, and never used.",
}
# A string under such a key, also in JSON that is itself inside a string.
_SECRET = r'("(?:{names})(\\*)"\s*:\s*\2").*?(?<!\\)(\2")'
_ENCRYPTION_KEY = _SECRET.format(names=r"\w+EncryptionKey")
_LOGIN = _SECRET.format(names=r"\w*(?:[aA]piKey|[aA]ccessKey|[sS]ecretKey|(?:[aA]ccess|[rR]efresh|[sS]ession)Token)")


class State(RowState):
    session: str = ""
    is_subagent: bool = False
    model: str | None = None  # A turn's first bubbles name it, and its last has the token counts.


def _without_secrets(row: Row) -> Iterator[Row]:
    value = text_in(row["value"])
    if isinstance(value, str):
        if "EncryptionKey" in value:
            value = re.sub(_ENCRYPTION_KEY, r"\1\3", value)
        if as_text(row["key"]).startswith("composerData:") and re.search(r'(?:Key|Token)\\*"', value):
            value = re.sub(_LOGIN, r"\1\3", value)
    yield {"key": row["key"], "value": value}


def _in_order(found: list[Row]) -> Iterator[Row]:
    """Yield a chat's row, the bubbles that it lists, and then the rest, such as bubbles that were edited away."""
    by_key = {row["key"]: row for row in found}
    chat = found[0]
    kind, _, session = as_text(chat["key"]).partition(":")
    if kind == "composerData":
        del by_key[chat["key"]]
        headers = as_list(as_dict(decoded(chat["value"])).get("fullConversationHeadersOnly"))
        listed: list[Row] = []
        previous = ""
        for header in headers:
            bubble_id = as_text(as_dict(header).get("bubbleId"))
            bubble = by_key.get(f"bubbleId:{session}:{bubble_id}")
            if bubble and bubble["value"]:
                listed.append(by_key.pop(bubble["key"]) | {"place": len(listed) + 1, "previous": previous})
                previous = bubble_id
        yield chat | {"last": previous}
        yield from listed
    yield from by_key.values()


def _bearing(row: Row) -> object:
    """Return which entries the row gives, and what it tells later rows."""
    if "last" not in row and "place" not in row:
        return None
    data = as_dict(decoded(row["value"]))
    if "last" in row:
        return [data.get("subagentInfo"), data.get("conversation")]
    tool = as_dict(data.get("toolFormerData"))
    has_blocks = bool(_prompt(data) or _reply("", data, tool))
    return [row["key"], has_blocks, _result("", tool) is not None, data.get("modelInfo"), data.get("tokenCount")]


def _is_running(row: Row) -> bool:
    return "place" in row and as_dict(as_dict(decoded(row["value"])).get("toolFormerData")).get("status") == "loading"


@rows.row_parser
def parse(_: str, row: Row, __: Record, state: State) -> Iterator[r.Item]:
    kind, session, *rest = as_text(row["key"]).split(":", 2)
    data = decoded(row["value"])
    if session != state.session:
        state.session = session
        state.is_subagent = False
        state.model = None
    if not data:
        yield r.PassedOver("deleted")
    elif not isinstance(data, dict):
        yield r.Problem("bad_record", "A value that is no JSON object.")
        yield r.Session(session)
    elif kind == "composerData":
        yield from _chat(session, data, as_text(row.get("last")), state)
    elif kind == "bubbleId":
        yield from _bubble(session, rest[0], data, as_text(row.get("previous")), as_count(row.get("place")), state)
    else:
        yield r.Session(session, cwd=_folder_in_layout(data), weight=-2, revision=0)
        yield r.PassedOver(kind)


def _end_of(session: str, bubble_id: str) -> str:
    return r.scoped(session, f"after {bubble_id}")


def _chat(session: str, data: dict[str, Any], last: str, state: State) -> Iterator[r.Item]:
    inline = as_list(data.get("conversation"))  # Until 2025, the chat's own row held the bubbles.
    if inline:
        last = as_text(inline[-1]["bubbleId"])
    if not last:
        yield r.Session(session)
        yield r.PassedOver("empty chat")
        return
    subagent = as_dict(data.get("subagentInfo"))
    parent = as_name(subagent.get("parentComposerId"))
    state.is_subagent = parent is not None
    workspace = as_dict(as_dict(data.get("workspaceIdentifier")).get("uri"))
    yield r.Session(
        session,
        title=as_name(data.get("name")),
        cwd=as_name(workspace.get("fsPath") or workspace.get("path")),
        branch=as_name(data.get("createdOnBranch")),
        agent=as_name(subagent.get("subagentTypeName")),
        parent=parent,
        relation="subagent" if parent else None,
        leaf=_end_of(session, last),
        started_at=from_millis(data.get("createdAt")),
        revision=as_count(data.get("lastUpdatedAt")),
        weight=1,  # It outranks the chat's file in `agent-transcripts`.
        exists=True,
    )
    previous = ""
    for place, bubble in enumerate(inline, 1):
        yield from _bubble(session, as_text(bubble["bubbleId"]), bubble, previous, place, state)
        previous = as_text(bubble["bubbleId"])


def _folder_in_layout(context: dict[str, Any]) -> str | None:
    for layout in as_list(context.get("projectLayouts")):
        listing = as_dict(as_dict(decoded(layout)).get("listDirV2Result"))
        return as_name(as_dict(listing.get("directoryTreeRoot")).get("absPath"))
    return None


def _bubble(
    session: str, bubble_id: str, data: dict[str, Any], previous: str, place: int, state: State
) -> Iterator[r.Item]:
    """Read a bubble. `place` counts from 1, and is 0 for one that its chat does not list."""
    # A duplicated chat has the same bubbles, which then count once.
    key = bubble_id if common.UUID.fullmatch(bubble_id) else r.scoped(session, bubble_id)
    at = _time_of(data)
    model = as_name(as_dict(data.get("modelInfo")).get("modelName"))
    if place:
        state.model = model or state.model
    parent = _end_of(session, previous) if previous else r.ROOT
    message = r.Message(session, key, "assistant", "assistant", [], at, parent=parent, depth=place)
    message.model = model
    tool = as_dict(data.get("toolFormerData"))
    if data.get("type") == _USER:
        is_typed = not (state.is_subagent or data.get("isSimulatedMsg"))
        message = replace(message, role="user", author="human" if is_typed else "injected", model=None)
        message.blocks = _prompt(data)
    elif data.get("type") == _ASSISTANT:
        message.blocks = _reply(key, data, tool)
    else:
        yield r.Event(session, f"bubble {data.get('type')}", at, unknown=True)
    messages = [message] if message.blocks else []
    result = _result(key, tool)
    if result:
        outcome = r.Message(session, f"{key}/result", "tool", "tool", [result], at, parent=key, depth=place)
        messages.append(replace(outcome, glued=True))
    yield from messages
    if message.role == "user":
        yield retellings.note("cursor-editor", message, EDITOR_RANK, retellings.turn_of(message, {}), is_prompt=True)
    # A bubble is saved again as it grows, and the deeper link then wins.
    last = messages[-1].key if messages else message.parent
    depth = place + len(messages) if place else 0
    end = r.Link(session, _end_of(session, bubble_id), last, at, glued=False, depth=depth)
    yield end
    if data.get("errorDetails"):
        yield r.Event(session, "error", at, words_in(data["errorDetails"]))
    for uri in as_list(data.get("workspaceUris"))[:1]:
        folder = re.sub(r"^file://(?:/(?=[A-Za-z]:))?", "", unquote(as_text(uri)))
        yield r.Session(session, cwd=folder, weight=-1, revision=0)
    counts = as_dict(data.get("tokenCount"))
    usage = r.Usage(session, key, key if message.blocks else end.key, state.model if place else model, at)
    usage.input = as_count(counts.get("inputTokens"))
    usage.output = as_count(counts.get("outputTokens"))
    usage.final = False  # A turn of many requests has one pair of counts, which is too small to be their sum.
    if usage.input or usage.output:
        yield usage


def _time_of(bubble: dict[str, Any]) -> int | None:
    sent = as_dict(bubble.get("timingInfo")).get("clientRpcSendTime")
    return from_iso(bubble.get("createdAt")) or from_millis(bubble.get("createdAt") or sent)


def _prompt(bubble: dict[str, Any]) -> list[r.Block]:
    blocks = prose(bubble.get("text"))
    context = as_dict(bubble.get("context"))
    for selection in as_list(context.get("selections")) + as_list(context.get("terminalSelections")):
        text = as_name(as_dict(selection).get("text"))
        if text:
            blocks.append(r.Context(text, "selection"))
    for image in as_list(context.get("selectedImages")):
        blocks.append(r.Attachment(as_name(as_dict(image).get("path"))))
    return blocks


def _reply(key: str, bubble: dict[str, Any], tool: dict[str, Any]) -> list[r.Block]:
    blocks: list[r.Block] = []
    thinking = as_name(as_dict(bubble.get("thinking")).get("text"))
    if thinking:
        blocks.append(r.Thinking(thinking))
    blocks += prose(bubble.get("text"))
    if tool.get("name"):
        arguments = decoded(tool.get("rawArgs")) or decoded(tool.get("params"))
        call = common.tool_call(key, tool["name"], arguments)
        params = as_dict(decoded(tool.get("params")))
        call.path = call.path or as_name(params.get("relativeWorkspacePath") or params.get("targetFile"))
        blocks.append(call)
    return blocks


def _result(key: str, tool: dict[str, Any]) -> r.ToolResult | None:
    status = tool.get("status")
    output = decoded(tool.get("result"))
    fields = as_dict(output)
    refused = tool.get("userDecision") == "rejected" or fields.get("rejected") is True
    if not tool.get("name") or not (refused or status in ("completed", "error", "cancelled")):
        return None
    exit_code = as_exit_code(fields.get("exitCodeV2", fields.get("exitCode")))
    text = words_in(decoded(tool.get("error")) or fields.get("output") or output)
    failed = refused or status != "completed" or bool(exit_code)
    return r.ToolResult(key, text, failed, exit_code, refused)


def _keys(prefix: str) -> Table:
    return Table(
        "cursorDiskKV",
        ("key",),
        ("value",),
        key_prefix=prefix,
        prepare=_without_secrets,
        arrange=_in_order,
        bearing=_bearing,
        unfinished=_is_running,
    )


SOURCE = Source(
    "cursor-editor",
    "cursor-editor",
    VERSION,
    rows.is_dump_of("cursor-editor"),
    parse,
    State,
    folders=databases.cursor_editor,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=(_keys("composerData:"), _keys("bubbleId:"), _keys("messageRequestContext:")),
    database_names=("Cursor/User/globalStorage/state.vscdb",),
    listed_tables_only=True,
)
