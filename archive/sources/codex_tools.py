"""The tool calls of a Codex rollout, each matched with its output and its outcome."""

from collections.abc import Iterator
from typing import Any

from ...schemas import records as r
from . import codex_content
from .codex_lines import Payload
from .codex_state import Outcome, Reader, State

_MOST_OPEN_CALLS = 32


def read_call(reader: Reader, item: Payload) -> Iterator[r.Item]:
    state = reader.state
    arguments = item.arguments or item.input or item.action or reader.all_fields().get("revised_prompt")
    key = state.global_key(item.call_id) if item.call_id else state.content_key(item.type, arguments)
    name = item.name or item.type.removesuffix("_call")
    if str(item.namespace).startswith("mcp__"):
        name = f"{item.namespace.rstrip('_')}__{name}"
    blocks: list[r.Block] = [codex_content.tool_call(key, name, arguments)]
    if item.type == "image_generation_call":
        blocks.append(r.Attachment(media_type="image/png", data=reader.all_fields().get("result")))
    state.open_calls.append(item.call_id or "")
    del state.open_calls[:-_MOST_OPEN_CALLS]
    yield reader.message(f"call/{key}", "assistant", "assistant", blocks)


def read_output(reader: Reader, item: Payload) -> Iterator[r.Item]:
    state = reader.state
    output = reader.all_fields().get("tools") if item.type == "tool_search_output" else item.output
    key = state.global_key(item.call_id) if item.call_id else state.content_key(item.type, output)
    text, media = codex_content.text_and_media(output)
    result = codex_content.tool_result(key, text)
    outcome = state.outcomes.pop(item.call_id or "", None)
    if outcome and result.is_error is None:
        result.is_error = outcome.is_error
        result.exit_code = outcome.exit_code
    if item.call_id in state.open_calls:
        state.open_calls.remove(item.call_id)
    yield reader.message(f"output/{key}", "tool", "tool", [result, *media])


def read_outcome(reader: Reader, call_id: str, outcome: Outcome) -> Iterator[r.Item]:
    """Apply an outcome that an event reports."""
    state = reader.state
    if call_id in state.open_calls:
        state.outcomes = {call: known for call, known in state.outcomes.items() if call in state.open_calls}
        state.outcomes[call_id] = outcome
        return
    # The output is written already: the process ran on in the background.
    key = state.global_key(call_id)
    result = r.ToolResult(key, "", outcome.is_error, outcome.exit_code)
    yield reader.message(f"outcome/{key}", "tool", "tool", [result])


def note_script_command(state: State, item: dict[str, Any]) -> None:
    """Give a script the first failure among its commands, which report under ids of their own."""
    exit_code = item.get("exit_code")
    if item.get("type") != "CommandExecution" or not isinstance(exit_code, int) or not state.open_calls:
        return
    call_id = item["id"] if item.get("id") in state.open_calls else state.open_calls[-1]
    known = state.outcomes.get(call_id)
    if known is None or not known.is_error:
        state.outcomes[call_id] = Outcome(exit_code != 0, exit_code)
