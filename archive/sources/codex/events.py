"""The events of a Codex rollout: turns, rollbacks, and reports on calls."""

from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ..common import as_dict, as_name, as_text
from . import limits as codex_limits
from . import messages as codex_messages
from . import reports as codex_reports
from . import tools as codex_tools
from . import usage as codex_usage
from .lines import Payload
from .state import Reader, State, boundary_key

_TURN_STARTS = ("task_started", "turn_started")
_TURN_ENDS = ("task_complete", "turn_complete")
_KNOWN_EVENTS = {
    *_TURN_STARTS,
    *_TURN_ENDS,
    *codex_reports.READERS,
    "collab_agent_interaction_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "dynamic_tool_call_request",
    "entered_review_mode",
    "error",
    "exec_command_begin",
    "exited_review_mode",
    "guardian_assessment",
    "mcp_tool_call_begin",
    "patch_apply_begin",
    "stream_error",
    "thread_goal_updated",
    "thread_name_updated",
    "thread_queue_changed",
    "thread_rolled_back",
    "thread_settings_applied",
    "turn_aborted",
    "turn_diff",
    "undo_completed",
    "web_search_begin",
}
# Completed items that a response item or a `compacted` record has too.
_REPEATED_ITEMS = {"ContextCompaction", "FunctionCallOutput", "HookPrompt", "Sleep", "clock.sleep"}
_MIGRATED_ITEM = "item-"
_REVIEW_EVENTS = {"EnteredReviewMode": "entered_review_mode", "ExitedReviewMode": "exited_review_mode"}


def read_event(reader: Reader, event: Payload) -> Iterator[r.Item]:
    if event.type == "token_count":
        if event.rate_limits:
            yield from codex_limits.read_limits(reader, event.info, as_dict(event.rate_limits))
        yield from codex_usage.read_token_count(reader, event.info)
    elif event.type in codex_messages.ECHO_ROLES:
        yield codex_messages.read_echo(reader, event.type)
    elif event.type == "context_compacted":
        yield r.PassedOver("echo")
    elif event.type == "item_completed":
        yield from _completed_item(reader, as_dict(event.item))
    else:
        yield from _stored_event(reader, event)


def turn_boundary(reader: Reader, ordinal: int) -> Iterator[r.Item]:
    """Mark the edge of a turn, because a fork or a revert names such an ordinal as its start."""
    state = reader.state
    key = boundary_key(state.rollout, ordinal)
    if key != state.last_key:
        yield r.Link(state.thread, key, state.append(key), reader.at, glued=False)


def _completed_item(reader: Reader, item: dict[str, Any]) -> Iterator[r.Item]:
    thread = reader.state.thread
    kind = as_text(item.get("kind") if item.get("type") == "Extension" else item.get("type"))
    if kind == "UserMessage":
        # A turn that Codex migrated to the paginated form has no more reports than it had before.
        reader.state.reports_commands = not as_text(item.get("id")).startswith(_MIGRATED_ITEM)
    if kind in codex_messages.ECHO_ROLES:
        yield codex_messages.read_echo(reader, kind, item)
    elif kind in codex_reports.READERS and as_name(item.get("id")):
        yield from codex_tools.read_report(reader, item["id"], codex_reports.READERS[kind](item))
    elif kind in _REPEATED_ITEMS:
        yield r.PassedOver("echo")
    elif kind in _REVIEW_EVENTS:
        yield r.Event(thread, _REVIEW_EVENTS[kind], reader.at, _detail(item))
    else:
        yield r.Event(thread, f"item_completed/{kind}", reader.at, unknown=True)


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
    elif kind == "thread_settings_applied":
        _apply_settings(state, as_dict(fields.get("thread_settings")))
    elif kind in codex_reports.READERS:
        call_id = event.call_id or as_name(fields.get("event_id"))
        if call_id:
            items = codex_tools.read_report(reader, call_id, codex_reports.READERS[kind](fields))
            yield from (item for item in items if type(item) is not r.PassedOver)
    yield r.Event(state.thread, kind, reader.at, _detail(fields), unknown=kind not in _KNOWN_EVENTS)


def _detail(fields: dict[str, Any]) -> str | None:
    details = (
        fields.get("reason"),
        fields.get("message"),
        fields.get("new_thread_id"),
        fields.get("user_facing_hint"),
        as_dict(fields.get("error")).get("message"),
        as_dict(fields.get("goal")).get("objective"),
    )
    return next((as_text(detail) for detail in details if detail), None)


def _apply_settings(state: State, settings: dict[str, Any]) -> None:
    """The event holds all of the thread's settings, so a missing tier is the standard one."""
    state.model = as_name(settings.get("model")) or state.model
    state.provider = as_name(settings.get("model_provider_id")) or state.provider
    state.tier = codex_usage.tier_of(settings.get("service_tier"))
    state.effort = as_name(settings.get("reasoning_effort"))


def _roll_back(reader: Reader, turns: int) -> Iterator[r.Item]:
    """Continue from before the last prompts, which leaves their turns on a side branch."""
    state = reader.state
    turns = min(turns, len(state.prompt_parents))
    if not turns:
        return
    key = reader.content_key("thread_rolled_back", turns)
    parent = state.prompt_parents[-turns]
    del state.prompt_parents[-turns:]
    state.append(key)
    yield r.Link(state.thread, key, parent, reader.at, glued=False)
