"""A session as turns: each prompt, with what was said and done until the next one."""

import json
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ...schemas.results import SessionInfo, TranscriptBlock, TranscriptMessage
from ..lineage.titles import is_setup_command
from ..store.generations import Connection
from ..store.statements import statements
from . import harness
from .outline import outline
from .reader import Reader

SQL = statements(__file__)
_WINDOW = 500
# Of the calls that succeed, only these have output that an overview or a handoff reads.
_REPORTING_COMMANDS = ("git ", "gh ", "tail", "head")
QUESTION_TOOLS = ("AskUserQuestion", "request_user_input")


class Said(NamedTuple):
    message_id: str
    text: str


@dataclass
class Call:
    """A tool call with its result. `files` are those that it changed, and `offset` is its message's place."""

    block: TranscriptBlock
    message_id: str
    occurred_at: datetime | None
    turn: int
    offset: int
    result_message_id: str | None = None
    output: str = ""
    files: list[str] = field(default_factory=list)


@dataclass
class Turn:
    """`offset` is the place of its first message. What comes before any prompt is a turn without one."""

    number: int
    offset: int
    message_id: str
    occurred_at: datetime | None
    inherited: bool
    prompt: str | None = None
    kind: str = "prompt"  # Or plan, task or document.
    answers: list[Said] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    summaries: list[Said] = field(default_factory=list)  # One for each compaction.
    interrupted: bool = False

    @property
    def has_reply(self) -> bool:
        return bool(self.answers or self.calls)


def read_turns(db: Connection, session: SessionInfo, *, branches: bool = False) -> list[Turn]:
    """Read the main path, inherited history first. With `branches`, read the side branches too."""
    shape = outline(db, int(session.session_id, 16))
    path = shape.order if branches else shape.of(None)
    return turns_of(db, session, enumerate(read_messages(db, session, path, shape.branch_of)))


def turns_of(db: Connection, session: SessionInfo, messages: Iterable[tuple[int, TranscriptMessage]]) -> list[Turn]:
    """Group messages, each given with its offset, into turns."""
    classifier = harness.Classifier(session)
    turns: list[Turn] = []
    calls: dict[str, Call] = {}
    turn: Turn | None = None  # The one that the agent is working on.
    for offset, message in messages:
        purpose = classifier.purpose(message)
        is_prompt = message.author == "human" or purpose in harness.TASKS
        if not turns and not is_prompt and purpose == "harness" and not _has_call(message):
            continue
        if is_prompt or turn is None:
            turns.append(Turn(len(turns) + 1, offset, message.message_id, message.occurred_at, message.inherited))
            # A command such as /model may be typed while the agent works, which goes on with the prompt before it.
            if turn is None or not is_setup_command(message.text.strip()):
                turn = turns[-1]
        if is_prompt:
            _set_prompt(turns[-1], message, purpose)
        elif purpose == "compaction":
            turn.summaries.append(Said(message.message_id, message.text))
        elif purpose == "interruption":
            turn.interrupted = True
        elif (message.author == "assistant" or purpose == "notice") and message.text.strip():
            turn.answers.append(Said(message.message_id, message.text))
        _add_calls(turn, message, offset, calls)
    _add_files(db, calls)
    return turns


def read_messages(
    db: Connection,
    session: SessionInfo,
    ids: list[int],
    sides: Container[int],
) -> Iterator[TranscriptMessage]:
    """Read a window at a time, so that the output of all calls is never held at once."""
    reader = Reader(db, int(session.session_id, 16), session.origin)
    for start in range(0, len(ids), _WINDOW):
        yield from reader.messages(ids[start : start + _WINDOW], sides)


def _has_call(message: TranscriptMessage) -> bool:
    return any(block.kind == "tool_call" for block in message.blocks)


def _set_prompt(turn: Turn, message: TranscriptMessage, purpose: harness.Purpose | None) -> None:
    plan = harness.plan_in(message.text)
    if plan:
        turn.kind = "plan"
        turn.prompt = plan
        return
    turn.kind = purpose or "prompt"
    attached = [block.name or block.media_type or "unnamed" for block in message.blocks if block.kind == "attachment"]
    turn.prompt = message.text.strip() or " ".join(f"[attachment: {name}]" for name in attached)


def _add_calls(turn: Turn, message: TranscriptMessage, offset: int, calls: dict[str, Call]) -> None:
    for block in message.blocks:
        if block.kind == "tool_call" and block.call_id and block.call_id not in calls:
            calls[block.call_id] = Call(block, message.message_id, message.occurred_at, turn.number, offset)
            turn.calls.append(calls[block.call_id])
        elif block.kind == "tool_result" and block.call_id in calls:
            call = calls[block.call_id]
            # A process that ran on in the background has a second result, which says how it ended.
            call.result_message_id = message.message_id
            if _is_output_needed(call.block):
                call.output = block.text or call.output


def _is_output_needed(call: TranscriptBlock) -> bool:
    command = call.command or ""
    return bool(call.is_error) or call.name in QUESTION_TOOLS or any(word in command for word in _REPORTING_COMMANDS)


def _add_files(db: Connection, calls: dict[str, Call]) -> None:
    succeeded = {int(call_id, 16): call for call_id, call in calls.items() if not call.block.is_error}
    for call_id, path in db.execute(SQL["files"], {"calls": json.dumps(list(succeeded))}):
        succeeded[call_id].files.append(path)


def subagents_of(db: Connection, session: int) -> list[int]:
    """Return the sessions that worked for this one, at any depth."""
    return [subagent for (subagent,) in db.execute(SQL["subagents"], {"session": session})]
