"""A subagent's work, as the `progress` lines of its parent's file repeat it. Often that is its only record.

The lines inside have the ids that they have in the subagent's own file, so each counts once where both exist.
"""

from collections.abc import Iterator

from ....schemas import records as r
from ...times import from_iso
from .. import common
from .lines import Line, Progress, State, Step, decode_line, remember
from .prompts import typed_replies, user_message
from .replies import reply_items

# Progress lines leave steps out, so what the subagent's own file says of the order, or of the folder, must win.
_BELOW_OWN_FILE = -1


def subagent_session(line: Line, main: str) -> str | None:
    """Return the subagent whose work this line reports, if it does."""
    if not isinstance(line.data, Progress) or not common.as_name(line.data.agent_id):
        return None
    return r.scoped(_delegator(line, main), line.data.agent_id)


def _delegator(line: Line, main: str) -> str:
    """Return the session that started the subagent. A fork only replays that."""
    return common.as_name(common.as_dict(line.forked_from).get("sessionId")) or line.session_id or main


def subagent_items(line: Line, main: str, session: str, at: int | None, state: State) -> list[r.Item]:
    """Read a progress line of the subagent that `subagent_session` found."""
    assert isinstance(line.data, Progress)
    delegator = _delegator(line, main)
    items = list(_work_of(line.data, session, delegator, at, state))
    agent = common.as_name(line.data.agent_type)
    version = common.as_name(line.version)
    facts = [line.cwd, line.git_branch, agent, line.parent_tool_use_id, version]
    # Every line repeats these. Without a message, they are what shows that the line was read.
    if state.subagent_facts.get(session) == facts and any(type(item) is r.Message for item in items):
        return items
    remember(state.subagent_facts, session, facts)
    described = r.Session(
        session,
        cwd=line.cwd,
        branch=line.git_branch,
        agent=agent,
        parent=delegator,
        relation="subagent",
        spawned_by=line.parent_tool_use_id,
        tool_version=version,
        weight=_BELOW_OWN_FILE,
        revision=-(at or 0),
    )
    return [described, *items]


def _work_of(progress: Progress, session: str, delegator: str, at: int | None, state: State) -> Iterator[r.Item]:
    for inner in _new_lines(progress, session, state):
        if not isinstance(inner, Line):
            yield inner
            continue
        key = inner.uuid or common.fingerprint(session, inner.timestamp, inner.message)
        step = Step(session, key, None, from_iso(inner.timestamp) or at)
        items: list[r.Item] = []
        if inner.type == "assistant":
            items = reply_items(inner, step, State())  # The parent may be in the middle of a reply of its own.
        elif inner.type == "user":
            said = user_message(inner, step, delegator)
            items = [said, *typed_replies(inner, said)]
        for item in items:
            if type(item) is r.Message:
                item.depth = _BELOW_OWN_FILE
            yield item


def _new_lines(progress: Progress, session: str, state: State) -> Iterator[Line | r.Problem]:
    """Yield the subagent's lines that no earlier progress line held.

    Some releases repeat all of its lines so far in `normalizedMessages`, and only there is its prose.
    """
    so_far = progress.normalized_messages or []
    already_read = state.progress_read.get(session, 0)
    unread = so_far[already_read:] if already_read <= len(so_far) else so_far
    if so_far:
        remember(state.progress_read, session, len(so_far))
    seen = set()
    for raw in [*unread, progress.message]:
        data = bytes(raw)
        if not data.startswith(b"{"):
            continue
        inner, problems = decode_line(data)
        yield from problems
        if inner.uuid is None or inner.uuid not in seen:
            seen.add(inner.uuid)
            yield inner
