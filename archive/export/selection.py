"""What of a session goes into an export, a window at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...schemas.results import SessionInfo, TranscriptBlock, TranscriptMessage
from ..ids import public
from ..store.generations import Connection
from ..texts import is_approved_plan, strings_in
from ..transcripts.outline import outline
from ..transcripts.reader import Reader
from ..transcripts.sessions import session_info

WINDOW = 2000


@dataclass(frozen=True)
class Choices:
    thinking: bool = False
    tools: bool = False
    injected: bool = False
    branches: bool = False


class Selection(NamedTuple):
    session: SessionInfo
    messages: Iterator[TranscriptMessage]


def select(
    open_index: Callable[[], AbstractContextManager[Connection]],
    session: int,
    choices: Choices,
    mask: Callable[[Any], Any],
) -> Selection:
    with open_index() as db:
        info = session_info(db, session)
        shape = outline(db, session)
    path = shape.order if choices.branches else shape.of(None)
    # A subagent's task comes from another agent, and its answers make no sense without it.
    opening = public(path[0]) if info.relation == "subagent" and path else None

    def messages() -> Iterator[TranscriptMessage]:
        for offset in range(0, len(path), WINDOW):
            with open_index() as db:  # No snapshot stays open while the caller writes.
                window = Reader(db, session, info.origin).messages(path[offset : offset + WINDOW], shape.branch_of)
            for message in window:
                is_task = message.message_id == opening or is_approved_plan(message.text)
                speaks = choices.injected or message.author != "injected" or is_task
                if blocks := [block for block in message.blocks if _is_wanted(block, message, speaks, choices)]:
                    yield mask(message.model_copy(update={"blocks": blocks, "text": message.text if speaks else ""}))

    return Selection(mask(info), messages())


def _is_wanted(block: TranscriptBlock, message: TranscriptMessage, speaks: bool, choices: Choices) -> bool:
    if block.kind in ("text", "thinking") and not (block.text or "").strip():
        return False
    if block.kind in ("tool_call", "tool_result") or message.author == "tool":
        return choices.tools
    if block.kind == "thinking":
        return choices.thinking
    return choices.injected if block.kind == "context" else speaks


def with_headings(messages: Iterator[TranscriptMessage]) -> Iterator[tuple[tuple[str, str] | None, TranscriptMessage]]:
    """Each message, with its speaker and particulars where a new turn starts."""
    last = None
    for message in messages:
        turn = ({"human": "You", "injected": "Injected"}.get(message.author, "Assistant"), message.on_main_path)
        when = f"{message.occurred_at:%Y-%m-%d %H:%M} UTC" if message.occurred_at else ""
        about = " · ".join(filter(None, [when, message.model, "" if message.on_main_path else "side branch"]))
        yield ((turn[0], about) if turn != last or message.author == "human" else None), message
        last = turn


def particulars(session: SessionInfo) -> str:
    started = f"{session.started_at:%Y-%m-%d}" if session.started_at else ""
    return " · ".join(filter(None, [session.origin, session.project, session.branch, started, session.session_id]))


def outcome(block: TranscriptBlock) -> str:
    failure = "refused" if block.refused else f"exit {block.exit_code}" if block.exit_code else "failed"
    subagent = block.child_session_id and f"subagent {block.child_session_id}"
    return ", ".join(filter(None, [failure if block.is_error else "", subagent]))


def gist(call: TranscriptBlock) -> str:
    return call.command or call.path or " ".join(strings_in(call.input))


def label(block: TranscriptBlock) -> str:
    """For what is neither prose nor a tool call."""
    if block.kind == "attachment":
        return f"Attachment: {block.name or block.media_type or 'unnamed'}"
    return {"thinking": "Thinking", "tool_result": "Error" if block.is_error else "Output"}.get(block.kind) or (
        block.name or "Context"
    )
