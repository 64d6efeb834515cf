"""The tool calls of a Codex rollout, each matched with its output and its outcome."""

from collections.abc import Iterator

from ....schemas import records as r
from .. import common
from . import content as codex_content
from .lines import Payload
from .reports import Report
from .state import Call, Outcome, Reader, State

_SCRIPT_TOOL = "exec"
_SCRIPT_CALL_PREFIX = "exec-"  # Starts the id of a call that a script makes.
# The API runs these itself. Their reports come before their response items, which often have no id.
_HOSTED_TOOLS = ("web_search", "image_generation")
_MOST_CALLS = 128
_LONGEST_KEPT_SCRIPT = 4000
_EXCERPT_LENGTH = 400


def read_call(reader: Reader, item: Payload) -> Iterator[r.Item]:
    state = reader.state
    arguments = item.arguments or item.input or item.action or reader.all_fields().get("revised_prompt")
    key = state.global_key(item.call_id) if item.call_id else reader.content_key(item.type, arguments, prefix="call/")
    name = item.name or item.type.removesuffix("_call")
    if str(item.namespace).startswith("mcp__"):
        name = f"{item.namespace.rstrip('_')}__{name}"
    block = codex_content.tool_call(key, name, arguments)
    call = Call(name, polls=codex_content.polled_by(block))
    if name == _SCRIPT_TOOL:
        _note_script(reader, block, call)
    blocks: list[r.Block] = [block]
    if item.type == "image_generation_call":
        blocks.append(r.Attachment(media_type="image/png", data=reader.all_fields().get("result")))
    if name in _HOSTED_TOOLS and item.status == "failed":
        blocks.append(r.ToolResult(key, is_error=True))
    if item.call_id:
        _remember(state, item.call_id, call)
    yield reader.message(f"call/{key}", "assistant", "assistant", blocks)


def read_output(reader: Reader, item: Payload) -> Iterator[r.Item]:
    state = reader.state
    output = reader.all_fields().get("tools") if item.type == "tool_search_output" else item.output
    key = state.global_key(item.call_id) if item.call_id else reader.content_key(item.type, output, prefix="output/")
    call = state.calls.get(item.call_id or "") or Call("")
    text, media = codex_content.text_and_media(output)
    result = codex_content.tool_result(key, text, call.name)
    if call.outcome:
        _add_outcome(result, call.outcome)
    if call.has_hidden_commands and not state.reports_commands and result.is_error is False:
        # The call stands for its commands, and a script completes even where they fail.
        result.exit_code = codex_content.script_exit_code(output)
        result.is_error = None if result.exit_code is None else result.exit_code != 0
    if call.script and call.has_hidden_commands and result.is_error:
        yield _script_with_commands(state, key, call)
    call.is_open = False
    call.script = None
    call.outcome = Outcome(result.is_error, result.exit_code, result.refused, result.child)
    yield reader.message(f"output/{key}", "tool", "tool", [result, *media])

    if call.polls in state.running and _has_ended(result):
        yield _late_result(reader, state.running.pop(call.polls), call.outcome, result.text)
    elif item.call_id and not call.polls and result.is_error is None:
        running = codex_content.left_running(result.text)
        if running:
            state.running[running] = item.call_id
            common.trim(state.running, _MOST_CALLS)
    if call.name == "request_user_input":
        answers = codex_content.typed_answers(text)
        if answers:
            yield reader.message(f"answer/{key}", "user", "human", answers)


def read_report(reader: Reader, call_id: str, report: Report) -> Iterator[r.Item]:
    """Apply a report to its call, or make the call from it if it has no other record."""
    state = reader.state
    call = state.calls.get(call_id)
    if call and call.is_open:
        call.outcome = report.outcome
        yield r.PassedOver("outcome")
    elif call is None and report.tool and _has_no_other_record(state, call_id, report.tool):
        yield from _call_from_report(reader, call_id, report.tool, report)
    elif _adds_to_result(call, report) and (call or not reader.is_replayed):
        # As a rule, a process that ran on in the background.
        output, _ = codex_content.text_and_media(report.output)
        yield _late_result(reader, call_id, report.outcome, common.as_text(output))
    else:
        if reader.line.ordinal is None:  # Version 1 of the parser made a message of any late outcome.
            key = state.global_key(call_id)
            yield r.FormerKey("message", f"outcome/{key}", f"output/{key}")
        yield r.PassedOver("outcome")


def _remember(state: State, call_id: str, call: Call) -> None:
    state.calls[call_id] = call
    common.trim(state.calls, _MOST_CALLS)


def _note_script(reader: Reader, block: r.ToolCall, call: Call) -> None:
    """Only paginated rollouts report a script's commands. In others, the script's call names them."""
    commands = codex_content.script_commands(block.input)
    if commands is None:
        return
    call.has_hidden_commands = True
    if not reader.state.reports_commands:
        block.command = commands
    elif len(block.input) <= _LONGEST_KEPT_SCRIPT:
        call.script = block.input
        call.at = reader.at


def _script_with_commands(state: State, key: str, call: Call) -> r.Message:
    """A fuller copy of the call of a script that failed before any of its commands reported."""
    block = r.ToolCall(key, call.name, call.script, codex_content.script_commands(call.script))
    return r.Message(state.thread, f"call/{key}", "assistant", "assistant", [block], call.at, state.model)


def _add_outcome(result: r.ToolResult, outcome: Outcome) -> None:
    if result.is_error is None:
        result.is_error = outcome.is_error
        result.exit_code = outcome.exit_code
    result.refused = result.refused or outcome.refused
    result.child = result.child or outcome.child


def _has_ended(poll: r.ToolResult) -> bool:
    """Whether a poll saw the end of what it waits for. A poll can also fail by itself."""
    return poll.exit_code is not None or poll.text.startswith(("Script completed", "Script failed"))


def _has_no_other_record(state: State, call_id: str, tool: str) -> bool:
    has_only_events = state.stand_in is not None and not state.has_items
    if call_id.startswith(_SCRIPT_CALL_PREFIX) or has_only_events:
        return True
    if tool in _HOSTED_TOOLS or call_id in state.running.values():
        return False
    return any(call.is_open and call.name == _SCRIPT_TOOL for call in state.calls.values())


def _adds_to_result(call: Call | None, report: Report) -> bool:
    outcome = report.outcome
    if call is None:  # Too long ago to be remembered.
        return report.tool is not None and report.tool not in _HOSTED_TOOLS and outcome.is_error is not None
    known = call.outcome or Outcome()
    is_news = outcome.is_error is not None and (known.is_error is None or outcome.is_error > known.is_error)
    return is_news or bool(outcome.child and not known.child)


def _call_from_report(reader: Reader, call_id: str, tool: str, report: Report) -> Iterator[r.Item]:
    state = reader.state
    key = state.global_key(call_id)
    if tool == "exec_command":
        for script in state.calls.values():
            script.has_hidden_commands = False
    text, media = codex_content.text_and_media(report.output)
    result = r.ToolResult(key, common.as_text(text))
    _add_outcome(result, report.outcome)
    if reader.line.ordinal is None:  # Version 1 of the parser kept only the event's outcome.
        yield r.FormerKey("message", f"outcome/{key}", f"output/{key}")
    _remember(state, call_id, Call(tool, is_open=False, outcome=report.outcome))
    yield reader.message(f"call/{key}", "assistant", "assistant", [codex_content.tool_call(key, tool, report.input)])
    yield reader.message(f"output/{key}", "tool", "tool", [result, *media])


def _late_result(reader: Reader, call_id: str, outcome: Outcome, output: str) -> r.Message:
    """The outcome of a call whose output is written already, with enough text for a preview."""
    state = reader.state
    key = state.global_key(call_id)
    result = r.ToolResult(key, codex_content.without_header(output)[:_EXCERPT_LENGTH])
    _add_outcome(result, outcome)
    if call_id in state.calls:
        state.calls[call_id].outcome = outcome
    # It is no step of the chain, because both a poll and an event may report the same end.
    parent = state.last_key
    return r.Message(state.thread, f"outcome/{key}", "tool", "tool", [result], reader.at, parent=parent, glued=True)
