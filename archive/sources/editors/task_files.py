"""The tasks of Roo Code, and of Cline and Kilo before they had sessions: a folder with two arrays.

The array that the model was sent gives the messages. The array that the person was shown gives each request's tokens.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from .. import common
from ..common import as_cost, as_count, as_dict, as_list, as_name, as_text, from_millis
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..places.base import Finder
from ..shapes import anthropic, turns
from . import task_text
from .chain import Chain

VERSION = 1

_MARKS = {"kilocode": "kilo", "rooveterinaryinc": "roo", "saoudrizwan": "cline", ".cline": "cline"}
_TITLE_LENGTH = 120
_FAILURES = ("error", "api_req_failed", "diff_error", "condense_context_error")
_PASSED_OVER = {
    "shown": "It shows the person what the model's own history has too, or the state of the task.",
    "deleted_requests": "It sums up requests that were counted before the person deleted them.",
}


class State(Chain):
    seen: dict[str, int] = {}
    awaited: list[tuple[str, str]] = []  # The id and the tool of each call in the last reply.
    model: str | None = None


class ShownState(msgspec.Struct):
    has_begun: bool = False


def _origin_of(path: PurePosixPath) -> str | None:
    """Tell the three tools apart, by the folders around a task. None if it is another extension's."""
    for folder in reversed(path.parts[-6:-1]):
        for mark, origin in _MARKS.items():
            if folder.lower().startswith((mark, f".{mark}")):
                return origin
    if "globalStorage" in path.parts:
        return None
    return "cline" if path.parent.name.isdigit() else "roo"  # Cline names a task by its time.


def detect(origin: str, head: Head) -> bool:
    is_named = head.path.name == "api_conversation_history.json"
    return is_named and head.has("role", "content") and _origin_of(head.path) == origin


def parse(record: Record, state: State) -> Iterator[r.Item]:
    said = msgspec.json.decode(record.data)
    session = record.path.parent.name
    at = from_millis(said.get("ts"))
    if said.get("type") == "reasoning":  # OpenAI's, which is encrypted but for a summary.
        summaries = [as_text(as_dict(part).get("text")) for part in as_list(said.get("summary"))]
        thought = as_text(said.get("text")) or "\n\n".join(summaries)
        said = {"role": "assistant", "content": [{"type": "thinking", "thinking": thought}]}
    role = as_text(said["role"])
    content = said["content"]
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    details = "".join(task_text.details_in(as_text(part.get("text"))) for part in parts if role == "user")
    message = r.Message(session, "", role, turns.author_of(role), [], at or task_text.time_in(details))
    if said.get("isSummary") or said.get("isTruncationMarker"):
        message.author = "injected"
        message.blocks = [block for block in anthropic.blocks(parts) if isinstance(block, r.Text)]
    elif role == "assistant":
        message.blocks = _reply(parts, state)
        message.model = as_name(as_dict(said.get("modelInfo")).get("modelId") or said.get("model")) or state.model
    else:
        message.blocks = _request(parts, state)
    # When a task is resumed, its last prompt is sent again with other text around it.
    words = [block.text for block in message.blocks if isinstance(block, r.Text) and role == "user"]
    message.key = r.scoped(session, common.numbered(state.seen, role, at or words or content))
    state.model = task_text.model_in(details) or state.model
    yield from state.add(message)
    yield r.Session(session, cwd=task_text.folder_in(details), leaf=state.last)


def _reply(parts: list[dict[str, Any]], state: State) -> list[r.Block]:
    blocks: list[r.Block] = []
    state.awaited = []
    for part in parts:
        kind = part.get("type")
        if kind == "text":
            blocks += task_text.reply_blocks(as_text(part.get("text")))
        elif kind == "tool_use":
            state.awaited.append((as_text(part.get("id")), as_text(part.get("name"))))
            blocks += task_text.call_blocks(*state.awaited[-1], part.get("input"))
        elif kind == "reasoning":
            blocks += anthropic.blocks([{"type": "thinking", "thinking": part.get("text")}])
        elif kind != "thoughtSignature":
            blocks += anthropic.blocks([part])
    for place, block in enumerate(blocks):
        if isinstance(block, r.ToolCall) and not block.key:
            block.key = str(place)
            state.awaited.append((block.key, block.name))
    return blocks


def _request(parts: list[dict[str, Any]], state: State) -> list[r.Block]:
    """Read a message in the user's role: results, the person's words, and the harness's."""
    blocks: list[r.Block] = []
    remaining = iter(parts)
    for part in remaining:
        text = as_text(part.get("text"))
        written_result = task_text.split_result(text)
        if part.get("type") == "tool_result":
            content = anthropic.blocks(part.get("content"))
            output = "\n".join(block.text for block in content if isinstance(block, r.Text))
            _, output = task_text.split_result(output) or ("", output)
            call = as_text(part.get("tool_use_id"))
            blocks += _answer(call, dict(state.awaited).get(call, ""), output, bool(part.get("is_error")))
            blocks += [block for block in content if isinstance(block, r.Attachment)]
        elif written_result:
            tool, output = written_result
            output = output or as_text(next(remaining, {}).get("text"))  # Older versions give it a part of its own.
            blocks += _answer(_take_awaited(tool, state), tool, output, is_error=False)
        elif part.get("type") == "text":
            blocks += task_text.prompt_blocks(text, may_be_bare=not state.depth and not blocks)
        else:
            blocks += anthropic.blocks([part])
    return blocks


def _take_awaited(tool: str, state: State) -> str:
    """Return the id of the call that a result of this tool answers, or "" if there is none."""
    matching = [(call, name) for call, name in state.awaited if name == tool]
    if not matching and len(state.awaited) == 1:  # A few tools go by another name in their results.
        matching = state.awaited
    for call, name in matching[:1]:
        state.awaited.remove((call, name))
        return "" if name in task_text.SPEAKING_TOOLS else call
    return ""


def _answer(call: str, tool: str, output: str, is_error: bool) -> list[r.Block]:
    if tool in task_text.SPEAKING_TOOLS:
        return task_text.prompt_blocks(output, may_be_bare=False)
    if not call:
        return [r.Context(output), *task_text.feedback_in(output)]
    return [task_text.result(call, tool, output, is_error), *task_text.feedback_in(output)]


def detect_shown(origin: str, head: Head) -> bool:
    is_named = head.path.name in ("ui_messages.json", "claude_messages.json")
    return is_named and head.has("ts", "type") and _origin_of(head.path) == origin


def parse_shown(origin: str, record: Record, state: ShownState) -> Iterator[r.Item]:
    shown = msgspec.json.decode(record.data)
    session = record.path.parent.name
    kind = as_text(shown.get("say") or shown.get("ask"))
    at = from_millis(shown["ts"])
    text = as_text(shown.get("text"))
    step = r.Link(session, r.scoped(session, f"{kind}/{at}"), at=at)
    is_first = not state.has_begun
    state.has_begun = True
    yield r.Session(session, started_at=at if is_first else None)
    if text.strip() and (kind == "user_feedback" or (is_first and kind in ("text", "task"))):
        if is_first and origin == "cline":  # Its other prompts may have no time, and so seem to come first.
            yield r.Session(session, title=text[:_TITLE_LENGTH])
        # Such a prompt shows only if the model's history is missing.
        yield r.Fact("typed_prompt", step.key, {"text": text}, session, at)
    elif kind == "api_req_started":
        usage = _usage(origin, step, as_dict(common.json_or_text(text)), as_dict(shown.get("modelInfo")))
        yield step if usage else r.PassedOver("shown")
        yield from usage
    elif kind == "condense_context" and shown.get("contextCondense"):
        yield r.Event(session, "compaction", at, key=step.key)
        yield from _usage(origin, step, as_dict(shown["contextCondense"]), {})
    elif kind in _FAILURES:
        yield r.Event(session, kind, at, as_name(text), step.key)
    else:
        yield r.PassedOver("deleted_requests" if kind in ("deleted_api_reqs", "api_req_deleted") else "shown")


def _usage(origin: str, step: r.Link, request: dict[str, Any], model: dict[str, Any]) -> list[r.Usage]:
    provider = as_name(model.get("providerId"))
    cached = as_count(request.get("cacheReads")) + as_count(request.get("cacheWrites"))
    # Cline takes the cache out, except for services that only mimic OpenAI. Roo counts it in, but
    # did not always for Anthropic's models, whose input is then far smaller than the cache.
    may_include_cache = origin != "cline" or provider == "openai"
    details = task_text.details_in(as_text(request.get("request")))
    cost = as_cost(request.get("cost"))
    return turns.usage(
        step,
        input=request.get("tokensIn"),
        output=request.get("tokensOut"),
        cache_read=request.get("cacheReads"),
        cache_write=request.get("cacheWrites"),
        input_includes_cache=may_include_cache and as_count(request.get("tokensIn")) >= cached,
        model=as_name(model.get("modelId")) or task_text.model_in(details),
        provider=provider,
        reported_cost=cost,
        cost_source=f"{origin}:estimated" if cost else None,
    )


def detect_listing(origin: str, head: Head) -> bool:
    name = "taskHistory.json" if origin == "cline" else "history_item.json"
    return head.path.name == name and head.has("id", "task", "ts") and _origin_of(head.path) == origin


def parse_listing(record: Record, _: NoState) -> Iterator[r.Item]:
    """Read a task's entry in the list of tasks. Its totals repeat the requests."""
    task = msgspec.json.decode(record.data)
    parent = as_name(task.get("parentTaskId"))
    cwd = as_name(task.get("workspace") or task.get("cwdOnTaskInitialization") or task.get("cwd"))
    yield r.Session(as_text(task["id"]), cwd=cwd, parent=parent, relation="subagent" if parent else None, weight=1)


def _sources(origin: str, folders: Finder | None) -> tuple[Source, ...]:
    name = f"{origin}-task"
    return (
        Source(name, origin, VERSION, partial(detect, origin), parse, State, folders=folders),
        Source(
            f"{name}-shown",
            origin,
            VERSION,
            partial(detect_shown, origin),
            partial(parse_shown, origin),
            ShownState,
            side_file=True,
            passed_over=_PASSED_OVER,
        ),
        Source(f"{name}-listing", origin, VERSION, partial(detect_listing, origin), parse_listing, side_file=True),
    )


SOURCES = (*_sources("cline", None), *_sources("roo", editors.roo), *_sources("kilo", editors.kilo_tasks))
