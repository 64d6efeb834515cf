"""Gemini CLI sessions: one document that is rewritten, or a log of changes to replay."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..texts import strings_in
from ..times import from_iso
from . import common
from .common import as_count, as_dict, as_list, as_name, as_text, prose
from .contract import Head, NoState, Record, Source

VERSION = 2

_INJECTED = ("<session_context>", "<hook_context>", "<state_snapshot>", "System: Please continue.")
_EXIT_CODE = r"(?m)^Exit Code: (-?\d{1,9})$"
_FAILED = {"success": False, "error": True, "cancelled": True}


class State(Struct):
    session: str = ""
    is_subagent: bool = False
    live: dict[str, str] = field(default_factory=dict)  # The latest messages that still stand, and their parents.
    rewinds: int = 0
    rewrites: dict[str, int] = field(default_factory=dict)


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    gemini = common.tool_home(environment, "GEMINI_CLI_HOME", home) / ".gemini"
    return [gemini / "tmp", gemini / "projects.json"]


def claims(path: PurePosixPath) -> bool:
    return ".gemini" in path.parts and "chats" in path.parts[-3:-1] and path.suffix in (".json", ".jsonl")


def detect(head: Head) -> bool:
    return head.has("sessionId", "projectHash") or head.has("sessionId", "startTime", "lastUpdated")


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    if "sessionId" in line and "id" not in line:
        yield _header(line, record.path, state)
    state.session = state.session or record.path.stem
    if "id" in line:
        yield from _logged(line, state)
    elif "$rewindTo" in line:
        target = r.scoped(state.session, line["$rewindTo"])
        while state.live and state.live.popitem()[0] != target:
            pass
        yield _new_end(state)
    elif "$set" in line or "sessionId" in line:
        fields = line.get("$set", line)
        if summary := as_name(fields.get("summary")):
            yield r.Session(
                state.session, summary, revision=from_iso(fields.get("lastUpdated")) if "messages" in fields else None
            )
        if "messages" in fields:
            state.live = {}
            for message in fields["messages"]:
                is_message = isinstance(message, dict) and "id" in message
                yield from _message(message, state) if is_message else [r.Problem("bad_record", "A message has no id.")]
            yield from [_new_end(state)] if "$set" in line else ()
    else:
        yield r.Event(state.session, as_text(line.get("type") or next(iter(line), "empty")), unknown=True)


def _header(line: dict[str, Any], path: PurePosixPath, state: State) -> r.Session:
    state.session, state.is_subagent = as_text(line["sessionId"]), line.get("kind") == "subagent"
    parent = path.parent.name if state.is_subagent and path.parent.parent.name == "chats" else None
    project = as_name(line.get("projectHash"))
    if path.parts[0].endswith(":") and "chats" in path.parts:
        # On Windows the list of projects has their paths in lower case, which hash differently.
        project = path.parts[path.parts.index("chats") - 1]
    return r.Session(
        state.session,
        parent=parent,
        relation="subagent" if parent else None,
        exists=True,
        started_at=from_iso(line.get("startTime")),
        cwd_of=project and r.scoped("project", project),
    )


def _new_end(state: State) -> r.Link:
    """What the log dropped is left behind as a side branch."""
    state.rewinds += 1
    key = r.scoped(state.session, f"rewind/{state.rewinds}")
    return r.Link(state.session, key, next(reversed(state.live), r.ROOT), glued=False)


def _logged(line: dict[str, Any], state: State) -> Iterator[r.Item]:
    """A line with a known id replaces that message, even with fewer words."""
    key = r.scoped(state.session, line["id"])
    if key in state.live:
        state.rewrites[key] = state.rewrites.get(key, 0) + 1
        common.trim(state.rewrites)
    for item in _message(line, state):
        if isinstance(item, r.Message) and item.key == key and item.blocks:
            item.revision = state.rewrites.get(key)
        yield item


def _message(message: dict[str, Any], state: State) -> Iterator[r.Item]:
    session, kind, at = state.session, as_text(message.get("type")), from_iso(message.get("timestamp"))
    key, blocks = r.scoped(session, message["id"]), _blocks(message.get("content"))
    parent = state.live.setdefault(key, next(reversed(state.live), r.ROOT))
    common.trim(state.live)
    if kind == "gemini":
        yield from _reply(message, r.Message(session, key, kind, "assistant", blocks, at, parent=parent))
    elif kind not in ("user", "info", "warning", "error"):
        yield r.Event(session, kind, at, as_text(message.get("content")), key, parent, unknown=True)
    elif not blocks:  # The results of tools, which the message that called them has too.
        yield r.Link(session, key, parent, at)
    elif kind == "user" and common.has_own_words(blocks) and not state.is_subagent:
        if typed := _blocks(message.get("displayContent")):  # The content has each @file spelled out.
            added = [block for block in blocks if block not in typed]
            blocks = [*typed, *(r.Context(block.text) if isinstance(block, r.Text) else block for block in added)]
        yield r.Message(session, key, kind, "human", blocks, at, parent=parent)
    else:
        yield r.Message(session, key, kind, "injected", common.as_injected(blocks), at, parent=parent, glued=True)


def _blocks(content: Any) -> list[r.Block]:
    blocks: list[r.Block] = []
    for part in content if isinstance(content, list) else [content]:
        part = {"text": part} if isinstance(part, str) else as_dict(part)
        if inline := as_dict(part.get("inlineData") or part.get("fileData")):
            name, media_type, data = (as_name(inline.get(field)) for field in ("fileUri", "mimeType", "data"))
            blocks.append(r.Attachment(name, media_type, data=data))
        elif (text := as_text(part.get("text"))).lstrip().startswith(_INJECTED):
            blocks.append(r.Context(text))
        else:
            blocks += [r.Thinking(text)] if part.get("thought") and text else prose(text)
    return blocks


def _reply(message: dict[str, Any], reply: r.Message) -> Iterator[r.Item]:
    session, key, at = reply.session, reply.key, reply.at
    reply.model = as_name(message.get("model"))
    thoughts = (strings_in([t.get("subject"), t.get("description")]) for t in as_list(message.get("thoughts")))
    reply.blocks[:0] = [r.Thinking("\n".join(thought)) for thought in thoughts if thought]
    calls = {f"{key}/{call.get('id') or n}": call for n, call in enumerate(as_list(message.get("toolCalls")))}
    reply.blocks += [common.tool_call(name, call.get("name"), call.get("args")) for name, call in calls.items()]
    yield reply
    if tokens := as_dict(message.get("tokens")):
        prompt, cached, tool, output, thinking = (
            as_count(tokens.get(lane)) for lane in ("input", "cached", "tool", "output", "thoughts")
        )
        fresh = max(prompt - cached, 0) + tool
        yield r.Usage(session, key, key, reply.model, at, fresh, cached, output=output + thinking, reasoning=thinking)
    for name, call in calls.items():
        if call.get("result") or str(call.get("status")) in _FAILED:
            done = from_iso(call.get("timestamp")) or at
            yield r.Message(session, name, "tool", "tool", _result(name, call), done, parent=key, glued=True)


def _result(key: str, call: dict[str, Any]) -> list[r.Block]:
    responses = [as_dict(as_dict(part).get("functionResponse")).get("response") for part in as_list(call.get("result"))]
    others = _blocks(call.get("result"))
    words = [*responses, *(block.text for block in others if isinstance(block, r.Text))]
    text = "\n".join(strings_in(words) or strings_in(call.get("resultDisplay")))
    result = r.ToolResult(key, text, _FAILED.get(str(call.get("status"))), child=as_name(call.get("agentId")))
    result.refused = call.get("status") == "cancelled"
    if call.get("name") == "run_shell_command":  # A command that fails is still a success to the tool.
        result.exit_code = common.exit_code_in(text, _EXIT_CODE)
        result.is_error = True if result.exit_code else result.is_error
    return [result, *(block for block in others if isinstance(block, r.Attachment))]


def detect_projects(head: Head) -> bool:
    named = head.path.name == "projects.json" and "gemini" in head.path.parent.name
    return named and any(isinstance(record.get("projects"), dict) for record in head.records)


def parse_projects(record: Record, _: NoState) -> Iterator[r.Item]:
    for folder, short_name in msgspec.json.decode(record.data)["projects"].items():
        for project in (sha256(folder.encode()).hexdigest(), short_name):
            yield r.Session(r.scoped("project", project), cwd=folder)


SOURCE = Source(
    "gemini-cli", "gemini-cli", VERSION, detect, parse, State, folders=folders, claims=claims, revisions_replace=True
)
PROJECTS = Source("gemini-cli-projects", "gemini-cli", VERSION, detect_projects, parse_projects, side_file=True)
