"""Claude Code transcripts: a line for each content block, chained by `parentUuid`."""

from collections.abc import Generator, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..texts import strings_in
from ..times import from_iso
from . import common
from .claude_code_lines import (
    Body,
    Line,
    Part,
    Progress,
    body_of,
    first_text,
    media_block,
    parts_of,
    prompt_message,
    result_blocks,
    user_message,
)
from .claude_code_text import split_prompt
from .contract import Head, Record, Source

VERSION = 2

_TITLE_WEIGHTS = {"custom-title": 4, "ai-title": 3, "agent-name": 1, "summary": 2}
_BOOKKEEPING = {"last-prompt", "file-history-snapshot"}
_EVENTS = {
    "system",
    "permission-mode",
    "pr-link",
    "mode",
    "worktree-state",
    "relocated",
    "bridge-session",
    "frame-link",
}
_OWN_TYPES = {*_TITLE_WEIGHTS, *_BOOKKEEPING, "queue-operation"}
_NOT_SHELLS = ("SlashCommand", "Skill", "str_replace_based_edit_tool")
_REMEMBERED = 256
_APPROVED_PLAN = "Implement the following plan:"


class State(Struct):
    main: str | None = None  # The session that the file is named for.
    named_by_path: bool = False
    is_agent_file: bool = False
    is_chained: bool = False  # Without parent links, a line that has none says nothing.
    current: str | None = None  # The session of the last chained line.
    place: tuple[str | None, str | None, str | None] = (None, None, None)
    response: str | None = None
    sidechains: dict[str, str] = field(default_factory=dict)  # Recent inline subagent lines, and whose they are.
    tasks: dict[str, str] = field(default_factory=dict)  # Recent delegation prompts, and the calls that gave them.
    queued: list[tuple[str, str]] = field(default_factory=list)  # Typed while the agent was busy: (time, text).
    absorbed: list[tuple[str, str]] = field(default_factory=list)


_decode = msgspec.json.Decoder(Line, strict=False).decode


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [common.tool_home(environment, "CLAUDE_CONFIG_DIR", home / ".claude") / "projects"]


def claims(path: PurePosixPath) -> bool:
    named = common.UUID.fullmatch(path.stem) or path.stem.startswith("agent-") or ".claude" in path.parts
    return path.suffix == ".jsonl" and bool(named) and ("projects" in path.parts[-3:-2] or "subagents" in path.parts)


def detect(head: Head) -> bool:
    return any(
        "type" in line
        and (
            ("uuid" in line and ("parentUuid" in line or "sessionId" in line))
            or (str(line["type"]) in _OWN_TYPES and not line.keys().isdisjoint(("sessionId", "leafUuid", "snapshot")))
        )
        for line in head.records
    )


def parse(record: Record, state: State) -> Iterator[r.Item]:
    try:
        line = _decode(record.data)
    except msgspec.ValidationError:
        line, problems = common.without_misfits(record.data, Line)
        yield from problems
    at = from_iso(line.timestamp)
    main = _main_session(record.path, line, state)
    if replayed := _replayed_session(line, main):
        yield r.Replay(replayed)
    if not line.uuid and line.type not in ("user", "assistant"):
        yield from _unchained(record, line, state.current or main, at, state)
        return
    key = line.uuid or common.fingerprint(main, line.timestamp, line.message)
    session = main
    if line.is_sidechain or line.agent_id or state.is_agent_file:
        session = yield from _subagent(record.path, line, key, main, at, state)
    continues, state.current = state.current == session, session
    if state.place != (place := (session, line.cwd, line.git_branch)):
        state.place = place
        # A session is filed under the folder that it started in.
        yield r.Session(session, cwd=line.cwd, branch=line.git_branch, revision=-(at or 1 << 62))
    parent = line.parent_uuid or line.logical_parent_uuid
    alias = None
    if line.forked_from and session == main:
        yield r.Session(session, parent=line.forked_from.get("sessionId"), relation="fork")
        if (original := line.forked_from.get("messageUuid")) and original != key:
            alias, key = key, original

    if line.type == "assistant":
        state.is_chained = parent is not None
        if state.absorbed:
            yield from _absorbed(session, state)
        yield from _assistant(line, session, key, parent, at, state)
    elif line.type == "user":
        message = user_message(line, session, key, parent, at, delegated=session != main, main=line.session_id or main)
        if parent is None and continues and state.is_chained and message.author == "human" and line.uuid:
            message.parent = r.ROOT  # The first prompt was edited.
        if state.absorbed and message.author == "human":
            _said(state, {part.text for part in parts_of(body_of(line).content)})
        yield message
    elif line.type == "attachment":
        yield _attachment(line, session, key, parent, at, session != main, state)
    elif line.type == "progress":
        yield r.Link(session, key, parent, at)
    elif line.subtype == "local_command" and isinstance(line.content, str):
        yield prompt_message(split_prompt(line.content), session, key, parent, at, "system", injected=False)
    else:
        detail = line.content if isinstance(line.content, str) else _own_fields(record)
        yield r.Event(session, line.subtype or line.type, at, detail, key, parent, line.type not in _EVENTS)
    if alias:
        yield r.Link(session, alias, key, at)


def _main_session(path: PurePosixPath, line: Line, state: State) -> str:
    """The file's name says whose it is: a resumed file starts with lines that name another session."""
    if state.main is None:
        named = None if path.name.startswith("agent-") else common.UUID.search(path.name)
        state.main, state.named_by_path = (named[0], True) if named else (path.stem, False)
        if path.name.startswith("agent-") and "subagents" in (folders := path.parts[::-1])[1:-1]:
            state.main, state.is_agent_file = folders[folders.index("subagents") + 1], True
    if line.session_id and not state.named_by_path:
        state.main = line.session_id
    return state.main


def _replayed_session(line: Line, main: str) -> str | None:
    if line.forked_from:
        return common.as_name(line.forked_from.get("sessionId"))
    if isinstance(line.data, Progress) and line.data.agent_id:  # A subagent's work, as its parent's screen showed it.
        return r.scoped(main, line.data.agent_id)
    if line.session_id in (None, main):
        return None
    # A plan is approved in one session and opens the next. It bears the first one's id, but is not in its file.
    is_plan = isinstance(line.message, Body) and first_text(line.message).startswith(_APPROVED_PLAN)
    return None if is_plan else line.session_id


def _subagent(
    path: PurePosixPath, line: Line, key: str, main: str, at: int | None, state: State
) -> Generator[r.Item, None, str]:
    in_own_file = path.name.startswith("agent-")
    agent = line.agent_id or (path.stem.removeprefix("agent-") if in_own_file else None)
    call = None
    if agent is None:  # Version 1.0 wrote subagents inline, several at once, each a chain from its own root.
        agent = state.sidechains.get(line.parent_uuid or "", key)
        _remember(state.sidechains, key, agent)
        if agent == key and isinstance(line.message, Body):
            call = state.tasks.pop(common.fingerprint(first_text(line.message)), None)
    session = r.scoped(main, agent)
    if session != state.current:
        relation: r.Relation = "compaction" if agent.startswith("acompact") else "subagent"
        yield r.Session(session, parent=main, relation=relation, spawned_by=call, revision=0)
    return session


def _remember(recent: dict[str, str], key: str, value: str) -> None:
    recent[key] = value
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]


def _assistant(line: Line, session: str, key: str, parent: str | None, at: int | None, state: State) -> list[r.Item]:
    body = body_of(line)
    blocks: list[r.Block] = []
    items: list[r.Item] = []
    for part in parts_of(body.content):
        if part.type == "text":
            blocks.append(r.Text(part.text))
        elif part.type in ("tool_use", "server_tool_use", "mcp_tool_use"):
            command = None if part.name in _NOT_SHELLS else common.command_in(part.input)
            blocks.append(r.ToolCall(part.id or key, part.name, part.input, command, common.path_in(part.input)))
            if part.name == "Task" and not line.is_sidechain:
                _remember(state.tasks, common.fingerprint(common.as_dict(part.input).get("prompt")), part.id)
        elif part.type == "thinking":
            blocks += [r.Thinking(part.thinking)] if part.thinking else []
        elif part.type.endswith("tool_result"):
            blocks += result_blocks(part, line, session)
        elif part.type != "redacted_thinking":
            items.append(r.Event(session, f"block:{part.type}", at, unknown=True))
    response = body.id or line.request_id
    glued, state.response = response is not None and response == state.response, response
    if body.model == "<synthetic>":  # Made by the client, such as an API error: no model wrote or billed it.
        return [*items, r.Message(session, key, "assistant", "injected", blocks, at, None, parent, True)]
    items.append(r.Message(session, key, "assistant", "assistant", blocks, at, body.model, parent, glued))
    if used := body.usage:
        hour = used.cache_creation.ephemeral_1h_input_tokens if used.cache_creation else 0
        written = used.cache_creation_input_tokens or 0
        items.append(
            r.Usage(
                session,
                response or key,
                key,
                body.model,
                at,
                used.input_tokens or 0,
                used.cache_read_input_tokens or 0,
                written,
                min(hour or 0, written),
                used.output_tokens or 0,
                final=body.stop_reason is not None,
            )
        )
    return items


def _attachment(
    line: Line, session: str, key: str, parent: str | None, at: int | None, delegated: bool, state: State
) -> r.Item:
    fields = dict(common.as_dict(line.attachment))
    kind = str(fields.pop("type", "attachment"))
    if kind == "queued_command":
        parts = parts_of(msgspec.convert(fields.get("prompt"), str | list[Part | str] | None))
        blocks = [
            b
            for part in parts
            for b in (split_prompt(part.text) if part.type == "text" else [media_block(part.source)])
        ]
        _said(state, {part.text for part in parts})
        injected = delegated or fields.get("commandMode", "prompt") != "prompt"
        return prompt_message(blocks, session, key, parent, at, "user", injected)
    if text := "\n".join(strings_in(fields)):
        return r.Message(session, key, "attachment", "injected", [r.Context(text, kind)], at, None, parent, True)
    return r.Event(session, kind, at, None, key, parent)


def _unchained(record: Record, line: Line, session: str, at: int | None, state: State) -> Iterator[r.Item]:
    if line.type in _BOOKKEEPING:
        return
    fields = msgspec.json.decode(record.data)
    if line.type in _TITLE_WEIGHTS:
        title = next(
            (fields[name] for name in ("customTitle", "aiTitle", "agentName", "summary") if name in fields), None
        )
        if line.type == "summary" and fields.get("leafUuid"):
            yield r.LeafTitle(fields["leafUuid"], common.as_text(title))
        else:
            yield r.Session(state.main or session, title=title, weight=_TITLE_WEIGHTS[line.type])
    elif line.type == "queue-operation":
        _queue(fields.get("operation"), str(line.timestamp), line.content, state)
        yield r.Event(session, f"queue:{fields.get('operation')}", at, common.as_text(line.content) or None)
    else:
        yield r.Event(session, line.type, at, _own_fields(record), unknown=line.type not in _EVENTS)


def _queue(operation: Any, when: str, content: Any, state: State) -> None:
    """Older versions record text typed mid-turn only here: `remove` means that the running turn took it in."""
    if operation == "enqueue":
        state.queued = [*state.queued[-15:], (when, content if isinstance(content, str) else "")]
    elif operation == "popAll":
        state.queued = [entry for entry in state.queued if entry[1] != content]
    elif state.queued:
        entry = state.queued.pop(next((n for n, (_, text) in enumerate(state.queued) if text == content), 0))
        if operation == "remove" and entry[1]:
            state.absorbed = [*state.absorbed[-15:], entry]


def _said(state: State, typed: set[str]) -> None:
    """The queue entry stays, so that `remove` still takes the right one, but it is not said twice."""
    state.queued = [(when, "" if text in typed else text) for when, text in state.queued]
    state.absorbed = [entry for entry in state.absorbed if entry[1] not in typed]


def _absorbed(session: str, state: State) -> Iterator[r.Item]:
    absorbed, state.absorbed = state.absorbed, []
    for when, text in absorbed:
        message = prompt_message(
            split_prompt(text), session, common.fingerprint(when, text), None, from_iso(when), "user", False
        )
        message.glued = True  # No line names it as a parent.
        yield message


_ENVELOPE = {*Line.__struct_encode_fields__, "userType", "version", "slug", "entrypoint"} - {"content", "message"}


def _own_fields(record: Record) -> str:
    return common.as_text(
        {key: value for key, value in msgspec.json.decode(record.data).items() if key not in _ENVELOPE}
    )


SOURCE = Source("claude-code", "claude-code", VERSION, detect, parse, State, folders=folders, claims=claims)
SOURCES = (SOURCE,)
