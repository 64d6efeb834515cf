"""The events of a Codex rollout: turns, rollbacks, and reports on calls."""

import re
from collections.abc import Iterator

from ...schemas import records as r
from . import codex_content, codex_messages, codex_tools, codex_usage
from .codex_lines import Payload
from .codex_state import Reader, boundary_key
from .common import as_dict, as_text

# Copies of response items, which are stored from there.
_ECHOES = {"user_message", "agent_message", "agent_reasoning", "agent_reasoning_raw_content", "context_compacted"}
_TURN_STARTS = ("task_started", "turn_started")
_TURN_ENDS = ("task_complete", "turn_complete")
_KNOWN_KINDS = re.compile(
    r"task_|turn_|thread_|collab_|sub_agent|guardian_|dynamic_tool|undo_|\w+_(end|begin|call|mode)$|error$"
)


def read_event(reader: Reader, event: Payload) -> Iterator[r.Item]:
    if event.type == "token_count":
        yield from codex_usage.read_token_count(reader, event.info)
    elif event.type in _ECHOES:
        yield from codex_messages.read_echo(reader, event.type)
    elif event.type == "item_completed":
        codex_tools.note_script_command(reader.state, as_dict(reader.all_fields().get("item")))
    else:
        yield from _stored_event(reader, event)


def turn_boundary(reader: Reader, ordinal: int) -> Iterator[r.Item]:
    """Mark the edge of a turn, because a fork or a revert names such an ordinal as its start."""
    state = reader.state
    key = boundary_key(state.rollout, ordinal)
    if key != state.last_key:
        yield r.Link(state.thread, key, state.append(key), reader.at, glued=False)


def _stored_event(reader: Reader, event: Payload) -> Iterator[r.Item]:
    state = reader.state
    kind = event.type
    ordinal = reader.line.ordinal
    fields = reader.all_fields()
    if kind in _TURN_STARTS:
        state.begin_turn(event.turn_id)
        if ordinal is not None:
            yield from turn_boundary(reader, ordinal)
    elif kind in _TURN_ENDS:
        if ordinal is not None:
            yield from turn_boundary(reader, ordinal + 1)
    elif kind == "thread_name_updated":
        yield r.Session(state.thread, title=fields.get("thread_name"))
    elif kind == "thread_rolled_back":
        yield from _roll_back(reader, fields.get("num_turns") or 0)
    elif event.call_id:
        outcome = codex_content.outcome_of(fields)
        if outcome:
            yield from codex_tools.read_outcome(reader, event.call_id, outcome)
    detail = fields.get("reason") or fields.get("message") or fields.get("new_thread_id")
    yield r.Event(state.thread, kind, reader.at, as_text(detail) or None, unknown=not _KNOWN_KINDS.match(kind))


def _roll_back(reader: Reader, turns: int) -> Iterator[r.Item]:
    """Continue from before the last prompts, which leaves their turns on a side branch."""
    state = reader.state
    turns = min(turns, len(state.prompt_parents))
    if not turns:
        return
    key = state.content_key("thread_rolled_back", turns)
    parent = state.prompt_parents[-turns]
    del state.prompt_parents[-turns:]
    state.append(key)
    yield r.Link(state.thread, key, parent, reader.at, glued=False)
