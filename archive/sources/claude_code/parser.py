"""Claude Code transcripts: a line for each content block, chained by `parentUuid`."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from ...texts import strings_in
from ...times import from_iso
from .. import common
from ..contract import Record, Source
from ..places import agents
from . import places, progress, queue
from .kinds import EVENTS, PASSED_OVER, TITLE_WEIGHTS
from .lines import (
    Body,
    Line,
    Part,
    Queued,
    State,
    Step,
    body_of,
    decode_line,
    first_text,
    parts_of,
    remember,
)
from .prompts import (
    approved_plan,
    is_automatic_origin,
    message,
    prompt_blocks,
    prompt_message,
    typed_replies,
    user_message,
)
from .replies import reply_items
from .text import APPROVED_PLAN, heading_of, split_prompt, without_header

VERSION = 7

_TITLE_FIELDS = ("customTitle", "aiTitle", "agentName", "summary")
_ENVELOPE = {*Line.__struct_encode_fields__, "userType", "slug"} - {
    "content",
    "message",
    "scheduledTaskId",
}
_END_OF_TIME = 1 << 62
_RELEASE = re.compile(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_ATTACHES_QUEUED_PROMPTS_SINCE = (2, 1, 112)  # The earliest release that is known to.


def parse(record: Record, state: State) -> list[r.Item]:
    line, problems = decode_line(record.data)
    items: list[r.Item] = [*problems]
    at = from_iso(line.timestamp)
    main = state.main if state.main and state.named_by_path else _main_session(record.path, line, state)
    subagent = progress.subagent_session(line, main) if line.data else None
    if subagent or line.forked_from or line.session_id != main:
        replayed = _replayed_session(line, main, subagent)
        if replayed:
            items.append(r.Replay(replayed))
    if line.uuid or line.type in ("user", "assistant"):
        _add_chained(items, record, line, main, at, state)
        if subagent and line.type == "progress":
            items += progress.subagent_items(line, main, subagent, at, state)
    else:
        items += _unchained(record, line, state.current or main, at, state)
    return items


def _main_session(path: PurePosixPath, line: Line, state: State) -> str:
    """Return the file's session. Its name comes first, as a resumed file starts with another session's lines."""
    if state.main is None:
        state.main = _session_in_path(path, state)
    if line.session_id and not state.named_by_path:
        state.main = line.session_id
    return state.main


def _session_in_path(path: PurePosixPath, state: State) -> str:
    if path.name.startswith("agent-"):
        session = places.session_of_subagent(path)
        state.is_agent_file = session is not None
        return session or path.stem
    session_id = common.UUID.search(path.name)
    state.named_by_path = session_id is not None
    return session_id[0] if session_id else path.stem


def _replayed_session(line: Line, main: str, subagent: str | None) -> str | None:
    """Return the session that this line was copied from, if there is one."""
    if line.forked_from:
        return common.as_name(line.forked_from.get("sessionId"))
    if subagent:
        return subagent
    if line.session_id in (None, main):
        return None
    # A plan is approved in one session and opens the next. It has the first one's id, but is not in its file.
    is_plan = isinstance(line.message, Body) and first_text(line.message).startswith(APPROVED_PLAN)
    return None if is_plan else line.session_id


def _add_chained(items: list[r.Item], record: Record, line: Line, main: str, at: int | None, state: State) -> None:
    """Read a line that is a step in a session's chain."""
    key = line.uuid or common.fingerprint(main, line.timestamp, line.message)
    session = main
    if line.is_sidechain or line.agent_id or state.is_agent_file:
        session = _subagent(items, record.path, line, key, main, state)
    continues_session = state.current == session
    state.current = session
    is_elsewhere = state.place != (session, line.cwd, line.git_branch)
    if is_elsewhere or state.version != line.version or state.entrypoint != line.entrypoint:
        items += _session_facts(line, session, at, state)

    step = Step(session, key, line.parent_uuid or line.logical_parent_uuid, at)
    if line.forked_from and session == main:
        items.append(r.Session(session, parent=line.forked_from.get("sessionId"), relation="fork"))
        step.key = line.forked_from.get("messageUuid") or key

    if line.type == "assistant":
        state.is_chained = step.parent is not None
        state.queue.dequeued = 0
        if state.queue.absorbed and not _attachment_may_follow(line, state):
            items += queue.absorbed_prompts(main, state.queue)
        items += reply_items(line, step, state)
    elif line.type == "progress":
        items.append(r.Link(session, step.key, step.parent, at))
    elif line.type == "user":
        items += _user(line, step, main, continues_session, state)
    elif line.type == "attachment":
        items += _attachment(line, step, main, state)
    elif line.subtype == "local_command" and isinstance(line.content, str):
        items.append(prompt_message(step, split_prompt(line.content), role="system"))
    else:
        detail = line.content if isinstance(line.content, str) else _own_fields(record)
        kind = line.subtype or line.type
        items.append(r.Event(session, kind, at, detail, step.key, step.parent, unknown=line.type not in EVENTS))

    if step.key != key:  # The fork's later lines name this one by its new id.
        items.append(r.Link(session, key, step.key, at))


def _session_facts(line: Line, session: str, at: int | None, state: State) -> Iterator[r.Item]:
    """Yield what the line says of its session that the one before did not."""
    place = (session, line.cwd, line.git_branch)
    if state.place != place or state.version != line.version:
        state.place = place
        state.version = common.as_name(line.version)
        yield r.Session(session, tool_version=state.version, revision=at)
        # A session is filed under the folder that it started in, so the earliest line wins.
        yield r.Session(session, cwd=line.cwd, branch=line.git_branch, revision=-(at or _END_OF_TIME))
    if line.entrypoint != state.entrypoint and common.as_name(line.entrypoint):
        state.entrypoint = line.entrypoint
        if line.entrypoint.startswith("sdk-"):
            yield r.Session(session, run_by="program")
        else:  # A person who took part at any time makes the session theirs.
            yield r.Session(session, run_by="person", weight=1)


def _subagent(items: list[r.Item], path: PurePosixPath, line: Line, key: str, main: str, state: State) -> str:
    """Return the session of a subagent's line, and add its link to the parent when it is new."""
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
        items.append(r.Session(session, parent=main, relation=relation, spawned_by=call, revision=0))
    return session


def _attachment_may_follow(line: Line, state: State) -> bool:
    """Tell whether a prompt that left the queue may still get a line of its own, after this call's result."""
    release = _RELEASE.match(state.version or "")
    if not release or tuple(map(int, release.groups())) < _ATTACHES_QUEUED_PROMPTS_SINCE:
        return False
    body = body_of(line)
    return body.stop_reason == "tool_use" or any(part.type == "tool_use" for part in parts_of(body.content))


def _user(line: Line, step: Step, main: str, continues_session: bool, state: State) -> list[r.Item]:
    said = user_message(line, step, main)
    if said.author == "tool":
        return [said, *typed_replies(line, said)]
    items: list[r.Item] = []
    entry = None
    if step.session == main:
        entry = queue.claim_for_prompt(parts_of(body_of(line).content), said, state.queue)
    if said.author == "human":
        if step.parent is None and continues_session and state.is_chained and line.uuid:
            said.parent = r.ROOT  # The first prompt was edited.
        items += queue.absorbed_prompts(main, state.queue)
        state.queue.given = []
    items += _once(said, entry)
    items += typed_replies(line, said)
    plan = approved_plan(said)
    if plan:
        items.append(r.Session(step.session, title=heading_of(plan), revision=-(step.at or _END_OF_TIME)))
    return items


def _once(said: r.Message, entry: Queued | None) -> list[r.Item]:
    """Return a message that came through the queue, so that it counts once and both of its keys lead to it."""
    if entry is None:
        return [said]
    if not entry.is_given:
        return [said, r.FormerKey("message", queue.key_of(entry), said.key)]
    # The queue gave it already. This is a copy of that message, and its own line a mere link.
    link = r.Link(said.session, said.key, said.parent, said.at)
    said.key = queue.key_of(entry)
    return [said, link, r.FormerKey("message", link.key, said.key)]


def _attachment(line: Line, step: Step, main: str, state: State) -> list[r.Item]:
    """Read context that the harness added to a turn, or a prompt that was queued."""
    fields = dict(common.as_dict(line.attachment))
    kind = str(fields.pop("type", "attachment"))
    if kind == "queued_command":
        return _queued_prompt(fields, step, main, state)
    text = "\n".join(strings_in(fields))
    if text:
        return [message(step, "attachment", "injected", [r.Context(text, kind)], glued=True)]
    return [r.Event(step.session, kind, step.at, None, step.key, step.parent)]


def _queued_prompt(fields: dict[str, Any], step: Step, main: str, state: State) -> list[r.Item]:
    parts = parts_of(msgspec.convert(fields.get("prompt"), str | list[Part | str] | None))
    is_typed = fields.get("commandMode", "prompt") in ("prompt", "bash")
    is_automatic = fields.get("isMeta") or is_automatic_origin(fields.get("origin"))
    injected = bool(step.session != main or is_automatic or not is_typed)
    said = prompt_message(step, prompt_blocks(parts), injected=injected)
    return _once(said, queue.claim_for_attachment(parts, state.queue))


def _unchained(record: Record, line: Line, session: str, at: int | None, state: State) -> Iterator[r.Item]:
    """Read a line that has no id: a title, a change to the queue, or a note of the session's settings."""
    if line.type in PASSED_OVER:
        yield r.PassedOver(line.type)
        return
    fields = msgspec.json.decode(record.data)
    if line.type in TITLE_WEIGHTS:
        title = next((fields[name] for name in _TITLE_FIELDS if name in fields), None)
        if line.type == "summary" and fields.get("leafUuid"):
            yield r.LeafTitle(fields["leafUuid"], common.as_text(title))
        else:
            yield r.Session(state.main or session, title=title, weight=TITLE_WEIGHTS[line.type])
    elif line.type == "queue-operation":
        queue.apply_operation(fields, line, state.queue)
        if fields.get("operation") == "enqueue":
            yield from queue.former_message(session, line, at)
        yield r.Event(session, f"queue:{fields.get('operation')}", at, common.as_text(line.content) or None)
    else:
        yield r.Event(session, line.type, at, _own_fields(record), unknown=line.type not in EVENTS)


def _own_fields(record: Record) -> str:
    """Return a record as JSON, without the fields that every line has."""
    fields = msgspec.json.decode(record.data)
    return common.as_text({name: value for name, value in fields.items() if name not in _ENVELOPE})


SOURCE = Source(
    "claude-code",
    "claude-code",
    VERSION,
    places.detect,
    parse,
    State,
    folders=agents.claude_code,
    claims=places.claims,
    passed_over=PASSED_OVER,
    without_header=without_header,
)
SOURCES = (SOURCE,)
