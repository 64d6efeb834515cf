"""Claude Code transcripts: a line for each content block, chained by `parentUuid`."""

from collections.abc import Generator, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from ...schemas import records as r
from ..texts import strings_in
from ..times import from_iso
from . import claude_code_queue as queue
from . import common
from .claude_code_lines import Body, Line, Part, Progress, State, Step, body_of, first_text, parts_of, remember
from .claude_code_prompts import message, prompt_blocks, prompt_message, user_message
from .claude_code_replies import reply_items
from .claude_code_text import split_prompt
from .contract import Head, Record, Source

VERSION = 2

_TITLE_WEIGHTS = {"custom-title": 4, "ai-title": 3, "summary": 2, "agent-name": 1}
_TITLE_FIELDS = ("customTitle", "aiTitle", "agentName", "summary")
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
_DISTINCTIVE_TYPES = {*_TITLE_WEIGHTS, *_BOOKKEEPING, "queue-operation"}
_ENVELOPE = {*Line.__struct_encode_fields__, "userType", "version", "slug", "entrypoint"} - {"content", "message"}
_APPROVED_PLAN = "Implement the following plan:"
_END_OF_TIME = 1 << 62

_decode = msgspec.json.Decoder(Line, strict=False).decode


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [common.tool_home(environment, "CLAUDE_CONFIG_DIR", home / ".claude") / "projects"]


def claims(path: PurePosixPath) -> bool:
    is_named = common.UUID.fullmatch(path.stem) or path.stem.startswith("agent-") or ".claude" in path.parts
    is_placed = path.parent.parent.name == "projects" or "subagents" in path.parts
    return path.suffix == ".jsonl" and bool(is_named) and is_placed


def detect(head: Head) -> bool:
    return any(map(_is_transcript_line, head.records))


def _is_transcript_line(line: dict[str, Any]) -> bool:
    if "type" not in line:
        return False
    if "uuid" in line and ("parentUuid" in line or "sessionId" in line):
        return True
    names_its_subject = "sessionId" in line or "leafUuid" in line or "snapshot" in line
    return str(line["type"]) in _DISTINCTIVE_TYPES and names_its_subject


def parse(record: Record, state: State) -> Iterator[r.Item]:
    try:
        line = _decode(record.data)
    except msgspec.ValidationError:
        line, problems = common.without_misfits(record.data, Line)
        yield from problems
    at = from_iso(line.timestamp)
    main = _main_session(record.path, line, state)
    replayed = _replayed_session(line, main)
    if replayed:
        yield r.Replay(replayed)
    if line.uuid or line.type in ("user", "assistant"):
        yield from _chained(record, line, main, at, state)
    else:
        yield from _unchained(record, line, state.current or main, at, state)


def _main_session(path: PurePosixPath, line: Line, state: State) -> str:
    """Return the file's session. Its name comes first, as a resumed file starts with another session's lines."""
    if state.main is None:
        state.main = _session_in_path(path, state)
    if line.session_id and not state.named_by_path:
        state.main = line.session_id
    return state.main


def _session_in_path(path: PurePosixPath, state: State) -> str:
    if path.name.startswith("agent-"):
        for folder in path.parents:
            if folder.name == "subagents" and folder.parent.name:
                state.is_agent_file = True
                return folder.parent.name
        return path.stem
    session_id = common.UUID.search(path.name)
    state.named_by_path = session_id is not None
    return session_id[0] if session_id else path.stem


def _replayed_session(line: Line, main: str) -> str | None:
    """Return the session that this line was copied from, if there is one."""
    if line.forked_from:
        return common.as_name(line.forked_from.get("sessionId"))
    if isinstance(line.data, Progress) and line.data.agent_id:  # A subagent's work, as its parent's screen showed it.
        return r.scoped(main, line.data.agent_id)
    if line.session_id in (None, main):
        return None
    # A plan is approved in one session and opens the next. It has the first one's id, but is not in its file.
    is_plan = isinstance(line.message, Body) and first_text(line.message).startswith(_APPROVED_PLAN)
    return None if is_plan else line.session_id


def _chained(record: Record, line: Line, main: str, at: int | None, state: State) -> Iterator[r.Item]:
    """Read a line that is a step in a session's chain."""
    key = line.uuid or common.fingerprint(main, line.timestamp, line.message)
    session = main
    if line.is_sidechain or line.agent_id or state.is_agent_file:
        session = yield from _subagent(record.path, line, key, main, state)
    continues_session = state.current == session
    state.current = session

    place = (session, line.cwd, line.git_branch)
    if state.place != place:
        state.place = place
        # A session is filed under the folder that it started in, so the earliest line wins.
        yield r.Session(session, cwd=line.cwd, branch=line.git_branch, revision=-(at or _END_OF_TIME))

    step = Step(session, key, line.parent_uuid or line.logical_parent_uuid, at)
    if line.forked_from and session == main:
        yield r.Session(session, parent=line.forked_from.get("sessionId"), relation="fork")
        step.key = line.forked_from.get("messageUuid") or key

    if line.type == "assistant":
        state.is_chained = step.parent is not None
        if state.absorbed:
            yield from queue.absorbed_prompts(session, state)
        yield from reply_items(line, step, state)
    elif line.type == "user":
        yield _user(line, step, main, continues_session, state)
    elif line.type == "attachment":
        yield _attachment(line, step, main, state)
    elif line.type == "progress":
        yield r.Link(session, step.key, step.parent, at)
    elif line.subtype == "local_command" and isinstance(line.content, str):
        yield prompt_message(step, split_prompt(line.content), role="system")
    else:
        detail = line.content if isinstance(line.content, str) else _own_fields(record)
        kind = line.subtype or line.type
        yield r.Event(session, kind, at, detail, step.key, step.parent, unknown=line.type not in _EVENTS)

    if step.key != key:  # The fork's later lines name this one by its new id.
        yield r.Link(session, key, step.key, at)


def _subagent(path: PurePosixPath, line: Line, key: str, main: str, state: State) -> Generator[r.Item, None, str]:
    """Return the session of a subagent's line, and yield its link to the parent when it is new."""
    agent = line.agent_id
    if not agent:
        agent = path.stem.removeprefix("agent-") if path.name.startswith("agent-") else None
    call = None
    if agent is None:  # Version 1.0 wrote subagents inline, several at once, each a chain from its own root.
        agent = state.sidechains.get(line.parent_uuid or "", key)
        remember(state.sidechains, key, agent)
        if agent == key and isinstance(line.message, Body):
            call = state.tasks.pop(common.fingerprint(first_text(line.message)), None)
    session = r.scoped(main, agent)
    if session != state.current:
        relation: r.Relation = "compaction" if agent.startswith("acompact") else "subagent"
        yield r.Session(session, parent=main, relation=relation, spawned_by=call, revision=0)
    return session


def _user(line: Line, step: Step, main: str, continues_session: bool, state: State) -> r.Message:
    said = user_message(line, step, main)
    if said.author == "human":
        if step.parent is None and continues_session and state.is_chained and line.uuid:
            said.parent = r.ROOT  # The first prompt was edited.
        if state.absorbed:
            queue.mark_recorded(parts_of(body_of(line).content), state)
    return said


def _attachment(line: Line, step: Step, main: str, state: State) -> r.Item:
    """Read context that the harness added to a turn, or a prompt that was queued."""
    fields = dict(common.as_dict(line.attachment))
    kind = str(fields.pop("type", "attachment"))
    if kind == "queued_command":
        parts = parts_of(msgspec.convert(fields.get("prompt"), str | list[Part | str] | None))
        blocks = prompt_blocks(parts)
        queue.mark_recorded(parts, state)
        injected = step.session != main or fields.get("commandMode", "prompt") != "prompt"
        return prompt_message(step, blocks, injected=injected)
    text = "\n".join(strings_in(fields))
    if text:
        return message(step, "attachment", "injected", [r.Context(text, kind)], glued=True)
    return r.Event(step.session, kind, step.at, None, step.key, step.parent)


def _unchained(record: Record, line: Line, session: str, at: int | None, state: State) -> Iterator[r.Item]:
    """Read a line that has no id: a title, a change to the queue, or a note of the session's settings."""
    if line.type in _BOOKKEEPING:
        return
    fields = msgspec.json.decode(record.data)
    if line.type in _TITLE_WEIGHTS:
        title = next((fields[name] for name in _TITLE_FIELDS if name in fields), None)
        if line.type == "summary" and fields.get("leafUuid"):
            yield r.LeafTitle(fields["leafUuid"], common.as_text(title))
        else:
            yield r.Session(state.main or session, title=title, weight=_TITLE_WEIGHTS[line.type])
    elif line.type == "queue-operation":
        operation = fields.get("operation")
        queue.apply_operation(operation, str(line.timestamp), line.content, state)
        yield r.Event(session, f"queue:{operation}", at, common.as_text(line.content) or None)
    else:
        yield r.Event(session, line.type, at, _own_fields(record), unknown=line.type not in _EVENTS)


def _own_fields(record: Record) -> str:
    """Return a record as JSON, without the fields that every line has."""
    fields = msgspec.json.decode(record.data)
    return common.as_text({name: value for name, value in fields.items() if name not in _ENVELOPE})


SOURCE = Source("claude-code", "claude-code", VERSION, detect, parse, State, folders=folders, claims=claims)
SOURCES = (SOURCE,)
