"""The threads of Zed's agent. A thread is one compressed document, which is stored as a row for each message.

Zed gives its messages new ids when it upgrades a thread, so a message is known by its content. It has no time.
"""

from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ...times import from_iso
from .. import common, rows
from ..common import as_count, as_dict, as_list, as_name, as_text, prose
from ..contract import Record, Row, Source, Table
from ..places import databases
from .chain import Chain
from .values import decoded, unpacked

VERSION = 2

_PASSED_OVER = {**rows.PASSED_OVER, "empty message": "A message with no words and no calls."}
_LANES = {
    "input": "input_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "output": "output_tokens",
}
_OPENING_LENGTH = 16  # A reply grows as it streams, so only its first characters identify it.
_EXIT_CODE = r'(?s)^Command ".*?" failed with exit code (-?\d{1,9})'
_REFUSAL = "Permission to run tool denied by user"


class State(Chain):
    prompt: str = ""  # The key of the last one.


def _as_messages(row: Row) -> Iterator[Row]:
    """Yield a row for each message, and then one with the rest of the thread."""
    thread = decoded(unpacked(row["data"]) if row.get("data_type") == "zstd" else row["data"])
    if not isinstance(thread, dict):
        yield row
        return
    for index, message in enumerate(as_list(thread.pop("messages", None))):
        yield {"id": row["id"], "parent_id": row.get("parent_id"), "index": index, "message": message}
    yield row | {"data": thread}


@rows.row_parser
def parse(_: str, row: Row, __: Record, state: State) -> Iterator[r.Item]:
    session = as_text(row["id"])
    if session != state.session or row.get("index") == 0:
        state.begin(session)
        state.prompt = ""
    if "message" in row:
        items = list(_message(row["message"], bool(row.get("parent_id")), state))
        yield from items or [r.Session(session), r.PassedOver("empty message")]
    elif isinstance(row["data"], dict):
        yield from _thread(row, row["data"], state)
    else:
        yield r.Session(session)
        yield r.Problem("bad_record", "A thread that cannot be decompressed, or is not JSON.")


def _thread(row: Row, thread: dict[str, Any], state: State) -> Iterator[r.Item]:
    worktrees = as_list(as_dict(thread.get("initial_project_snapshot")).get("worktree_snapshots"))
    worktree = as_dict(worktrees[0]) if worktrees else {}
    git = as_dict(worktree.get("git_state"))
    parent = as_name(row.get("parent_id"))
    at = from_iso(row.get("created_at")) or from_iso(row.get("updated_at"))
    yield r.Session(
        state.session,
        title=as_name(row.get("summary")),
        cwd=as_name(as_text(row.get("folder_paths")).partition("\n")[0] or worktree.get("worktree_path")),
        branch=as_name(git.get("current_branch")),
        repository_url=as_name(git.get("remote_url")),
        parent=parent,
        relation="subagent" if parent else None,
        leaf=state.last,
        started_at=at,
        revision=from_iso(row.get("updated_at")),
        exists=True,
    )
    model = as_dict(thread.get("model"))
    usage = r.Usage(state.session, r.scoped(state.session, "total"), None, as_name(model.get("model")), at)
    usage.provider = as_name(model.get("provider"))
    # Some releases leave the total at zero. The counts by prompt are only those of each prompt's last request.
    total = as_dict(thread.get("cumulative_token_usage"))
    by_prompt = thread.get("request_token_usage")
    requests = as_list(by_prompt) or list(as_dict(by_prompt).values())
    usage.final = any(as_count(total.get(name)) for name in _LANES.values())
    for lane, name in _LANES.items():
        setattr(usage, lane, sum(as_count(counts.get(name)) for counts in ([total] if usage.final else requests)))
    if any(getattr(usage, lane) for lane in _LANES):
        yield usage


def _message(message: Any, is_subagent: bool, state: State) -> Iterator[r.Item]:
    if message == "Resume":
        yield r.Event(state.session, "resume")
        return
    if "role" in message:
        message = _upgraded(message)
    ((kind, body),) = message.items()
    if kind == "User":
        blocks = [block for part in as_list(body["content"]) for block in _blocks(part)]
        yield from _results(body, state)
        if blocks:
            state.prompt = state.key_of("prompt", [block for block in blocks if isinstance(block, r.Text)])
            author: r.Author = "injected" if is_subagent or body.get("is_hidden") else "human"
            yield from state.add(state.prompt, author, blocks)
    elif kind == "Agent":
        blocks = [block for part in as_list(body["content"]) for block in _blocks(part)]
        _add_edits(blocks, as_dict(body.get("tool_results")))
        if blocks:
            opening = blocks[0].key if isinstance(blocks[0], r.ToolCall) else getattr(blocks[0], "text", None)
            key = state.key_of(state.prompt, as_text(opening)[:_OPENING_LENGTH])
            yield from state.add(key, "assistant", blocks)
        yield from _results(body, state)
    elif kind == "Compaction":
        summary = as_dict(body).get("Summary")
        yield r.Event(state.session, "compaction")
        yield from state.add(state.key_of(kind, summary), "injected", prose(summary))
    else:
        yield r.Event(state.session, kind, unknown=True)


def _upgraded(message: dict[str, Any]) -> dict[str, Any]:
    """Put a message of a thread from before version 0.3.0 into today's shape."""
    content: list[dict[str, Any]] = [{"Text": message.get("text")}]
    for segment in as_list(message.get("segments")):
        content.append({"Thinking": segment} if segment.get("type") == "thinking" else {"Text": segment.get("text")})
    content += [{"ToolUse": call} for call in as_list(message.get("tool_uses"))]
    if message.get("context"):
        content.append({"Mention": {"content": message["context"]}})
    body = {
        "content": content,
        "tool_results": {as_text(result["tool_use_id"]): result for result in as_list(message.get("tool_results"))},
        "is_hidden": message.get("is_hidden") or message["role"] == "system",
    }
    return {"Agent" if message["role"] == "assistant" else "User": body}


def _blocks(part: Any) -> list[r.Block]:
    if isinstance(part, str):
        return prose(part)
    ((kind, body),) = part.items()
    if kind == "Text":
        return prose(body)
    if kind == "Thinking":
        return [r.Thinking(as_text(body["text"]))] if body.get("text") else []
    if kind == "Mention":
        return [r.Context(as_text(body.get("content")), "mention")]
    if kind == "Image":
        return [r.Attachment(media_type="image/png", data=as_name(body.get("source")))]
    if kind == "ToolUse":
        arguments = as_dict(decoded(body.get("raw_input"))) or body.get("input")
        return [common.tool_call(as_text(body["id"]), body.get("name"), arguments)]
    return [] if kind == "RedactedThinking" else [r.Context(as_text(body), kind)]


def _add_edits(blocks: list[r.Block], results: dict[str, Any]) -> None:
    """A call may only describe its edit, which another model then writes. Its result has the file before and after."""
    for call in blocks:
        if (
            isinstance(call, r.ToolCall)
            and isinstance(call.input, dict)
            and not call.input.keys() & {"edits", "content"}
        ):
            output = as_dict(as_dict(results.get(call.key)).get("output"))
            call.input |= {name: output[name] for name in ("old_text", "new_text") if name in output}


def _results(body: dict[str, Any], state: State) -> Iterator[r.Message]:
    for call_id, result in as_dict(body.get("tool_results")).items():
        content = result.get("content")
        blocks = [block for part in as_list(content) or filter(None, [content]) for block in _blocks(part)]
        text = "\n".join(block.text for block in blocks if isinstance(block, r.Text))
        exit_code = common.exit_code_in(text[:400], _EXIT_CODE)
        failed = result.get("is_error") is True or bool(exit_code)
        child = as_name(as_dict(result.get("output")).get("session_id"))
        outcome = r.ToolResult(call_id, text, failed, exit_code, failed and _REFUSAL in text, child)
        images = [block for block in blocks if isinstance(block, r.Attachment)]
        key = r.scoped(state.calls.get(call_id, state.session), call_id)
        yield from state.add(f"{key}/result", "tool", [outcome, *images])


THREADS = Table(
    "threads",
    ("id",),
    ("summary", "updated_at", "data_type", "data"),
    prepare=_as_messages,
    updated=("summary", "updated_at"),
    bearing=lambda row: row if "message" in row else None,
)
SOURCE = Source(
    "zed",
    "zed",
    VERSION,
    rows.is_dump_of("zed"),
    parse,
    State,
    folders=databases.zed,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    tables=(THREADS,),
    database_names=("threads/threads.db",),
    listed_tables_only=True,
)
