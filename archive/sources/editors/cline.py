"""Cline's sessions: a document of messages in Anthropic's shape, and a manifest. `task_files` reads its older tasks."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_cost, as_dict, as_list, as_name, as_text, fingerprint, from_millis, prose
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..shapes import anthropic, turns
from .chain import Chain

VERSION = 1

_END_OF_OLDER_TASK = "Warning: this is a legacy conversation, "
_TYPED = r"(?s)<(user_input|user_command)\b[^>]*>(.*)</\1>"


def claims(path: PurePosixPath) -> bool:
    return path.match(".cline/data/sessions/*/*.messages.json")


def detect(head: Head) -> bool:
    return head.has("version", "updated_at", "messages") and (
        head.has("agent", "sessionId") or head.path.name.endswith(".messages.json")
    )


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    chat = msgspec.json.decode(record.data)
    session = as_name(chat.get("sessionId")) or record.path.name.removesuffix(".messages.json")
    origin = as_dict(chat.get("origin"))
    facts = r.Session(session, tool_version=as_name(origin.get("version")))
    if chat.get("agent") in ("subagent", "teammate"):
        facts.parent = as_name(origin.get("parentThreadId")) or session.partition("__")[0]
        facts.relation = "subagent"
        facts.agent = chat["agent"]
    chain = Chain()
    for said in _without_older_task(chat["messages"]):
        message = _message(session, said, chain)
        if facts.parent and message.author == "human":
            message.author = "injected"
        yield from chain.add(message)
        counts = as_dict(said.get("metrics"))
        cost = as_cost(counts.get("cost"))
        yield from turns.usage(
            message,
            input=counts.get("inputTokens"),
            output=counts.get("outputTokens"),
            cache_read=counts.get("cacheReadTokens"),
            cache_write=counts.get("cacheWriteTokens"),
            input_includes_cache=True,
            provider=as_name(as_dict(said.get("modelInfo")).get("provider")),
            reported_cost=cost,
            cost_source="cline:estimated" if cost else None,
        )
    yield facts
    yield chain.end(session)


def _without_older_task(messages: list[Any]) -> list[Any]:
    """Leave out the copy of an older task that was resumed as a session. The task's own files have the same id."""
    for place, said in enumerate(messages):
        if _is_end_of_older_task(said):
            return messages[place:]
    return messages


def _is_end_of_older_task(said: dict[str, Any]) -> bool:
    content = said["content"]
    texts = [as_dict(part).get("text") for part in content] if isinstance(content, list) else [content]
    return said["role"] == "user" and any(as_text(text).startswith(_END_OF_OLDER_TASK) for text in texts)


def _message(session: str, said: dict[str, Any], chain: Chain) -> r.Message:
    role = as_text(said["role"])
    content = said["content"]
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    blocks = [block for part in parts for block in _blocks(part, role)]
    # A fork copies the ids, so they are not scoped.
    key = as_name(said.get("id")) or r.scoped(session, fingerprint(chain.last, content))
    for result in turns.results_in(blocks)[:1]:
        if result.key in chain.calls:  # The id of a result's message grows each time that the session is loaded.
            key = f"{r.scoped(chain.calls[result.key], result.key)}/result"
    metadata = as_dict(said.get("metadata"))
    is_harness_text = metadata.get("displayRole") == "system" or (role == "user" and metadata.get("kind"))
    author = "injected" if is_harness_text or _is_end_of_older_task(said) else turns.author_of(role)
    model = as_name(as_dict(said.get("modelInfo")).get("id"))
    return r.Message(session, key, role, author, blocks, from_millis(said.get("ts")), model)


def _blocks(part: dict[str, Any], role: str) -> list[r.Block]:
    kind = part.get("type")
    if kind == "text" and role == "user":
        return _prompt(as_text(part.get("text")))
    if kind == "file":
        return [r.Attachment(as_name(part.get("path")), text=as_name(part.get("content")))]
    if kind == "image" and "data" in part:
        return [r.Attachment(media_type=as_name(part.get("mediaType")), data=as_name(part["data"]))]
    if kind == "tool_use":
        return [_call(part)]
    if kind == "tool_result":
        return _result(part)
    return anthropic.blocks([part])


def _prompt(text: str) -> list[r.Block]:
    typed = re.search(_TYPED, text)
    if typed is None:
        return prose(text)
    around = (text[: typed.start()] + text[typed.end() :]).strip()
    return [*prose(typed[2]), r.Context(around)] if around else prose(typed[2])


def _call(part: dict[str, Any]) -> r.ToolCall:
    """Read a call. Most of Cline's tools take a list of commands or of files."""
    call = common.tool_call(as_text(part.get("id")), part.get("name"), part.get("input"))
    arguments = as_dict(call.input)
    commands = arguments.get("commands") or []
    listed = commands if isinstance(commands, list) else [commands]
    call.command = call.command or "\n".join(common.command_in(one) or as_text(one) for one in listed) or None
    files = as_list(arguments.get("files"))
    if len(files) == 1:
        call.path = common.path_in(files[0])
    return call


def _result(part: dict[str, Any]) -> list[r.Block]:
    """Read a result. It has an outcome for each command or file, and has failed if any of them has."""
    content = common.json_or_text(part.get("content"))
    is_error = bool(part.get("is_error"))
    blocks: list[r.Block] = []
    exit_code = None
    for outcome in content if isinstance(content, list) else [content]:
        if "success" in as_dict(outcome):
            is_error = is_error or not outcome["success"]
            blocks += prose(outcome.get("result")) + prose(outcome.get("error"))
            exit_code = exit_code or common.exit_code_in(as_text(outcome.get("error")), r"exited with code (\d{1,9})")
        else:
            blocks += _blocks(outcome, "tool") if "type" in as_dict(outcome) else prose(outcome)
    found = turns.result(as_text(part.get("tool_use_id")), blocks, is_error)
    for result in turns.results_in(found):
        result.exit_code = exit_code
    return found


def detect_manifest(head: Head) -> bool:
    return head.has("session_id", "started_at", "workspace_root", "enable_tools")


def parse_manifest(record: Record, _: NoState) -> Iterator[r.Item]:
    manifest = msgspec.json.decode(record.data)
    metadata = as_dict(manifest.get("metadata"))
    parent = as_name(as_dict(metadata.get("fork")).get("forkedFromSessionId"))
    yield r.Session(
        as_text(manifest["session_id"]),
        title=as_name(metadata.get("title")),
        cwd=as_name(manifest.get("cwd")),
        parent=parent,
        relation="fork" if parent else None,
        started_at=from_iso(manifest.get("started_at")),
    )


SOURCES = (
    Source("cline", "cline", VERSION, detect, parse, folders=editors.cline, claims=claims),
    Source("cline-manifest", "cline", VERSION, detect_manifest, parse_manifest, side_file=True),
)
