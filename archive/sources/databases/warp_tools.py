"""The calls and results in Warp's messages. The numbers are those of the fields in its `task.proto`."""

from typing import Any

from ....schemas import records as r
from .. import common
from .protobuf import Fields, as_json, texts_in

_CALL_ID = 1
_SHELL = 2
_READ_FILES = 5
_APPLY_DIFFS = 6
_MCP_CALL = 12
_SUBAGENT = 19
_NAMES = {
    _SHELL: "run_shell_command",
    3: "search_codebase",
    4: "server",
    _READ_FILES: "read_files",
    _APPLY_DIFFS: "apply_file_diffs",
    7: "suggest_plan",
    8: "suggest_create_plan",
    9: "grep",
    10: "file_glob",
    11: "read_mcp_resource",
    _MCP_CALL: "call_mcp_tool",
    13: "write_to_long_running_shell_command",
    14: "suggest_new_conversation",
    15: "file_glob_v2",
    16: "suggest_prompt",
    17: "open_code_review",
    18: "init_project",
    _SUBAGENT: "subagent",
    20: "read_documents",
    21: "edit_documents",
    22: "create_documents",
    23: "read_shell_command_output",
    24: "use_computer",
    25: "insert_review_comments",
    26: "read_skill",
    27: "request_computer_use",
    28: "fetch_conversation",
    29: "start_agent",
    30: "send_message_to_agent",
    31: "transfer_shell_command_control_to_user",
}
_RESULT_CONTEXT = 11
_CANCELLED = 14
# The results whose field 2 is there for an error, and only then.
_SUCCESS_OR_ERROR = {3, 5, 6, 9, 10, 15, 16, 19, 24, 25, 26, 28, 30, 32, 33, 34}


def _tool_number(fields: Fields, *not_tools: int) -> int:
    return next((number for number in fields.numbers() if number not in not_tools), 0)


def subagent_task(call: Fields) -> str:
    """Return the id of the task that the call starts, or the empty string."""
    return call.message(_SUBAGENT).text(1)


def tool_call(call: Fields) -> r.ToolCall:
    number = _tool_number(call, _CALL_ID)
    name = _NAMES.get(number, f"tool {number}")
    tool = call.message(number)
    arguments: dict[str, Any]
    if number == _SHELL:
        arguments = {"command": tool.text(1)}
    elif number == _READ_FILES:
        paths = [file.text(1) for file in tool.messages(1)]
        arguments = {"path": paths[0]} if len(paths) == 1 else {"paths": paths}
    elif number == _APPLY_DIFFS:
        arguments = {"summary": tool.text(1), "patch": _patch(tool)}
    elif number == _MCP_CALL:
        name = tool.text(1) or name
        arguments = as_json(tool.message(2))
    else:
        arguments = {"values": texts_in(call.blob(number))}
    return common.tool_call(call.text(_CALL_ID), name, arguments)


def _patch(tool: Fields) -> str:
    """Write the call's changes, which may be to many files, as one patch."""
    lines = ["*** Begin Patch"]
    for diff in tool.messages(2):
        lines += [f"*** Update File: {diff.text(1)}", "@@", *_marked("-", diff.text(2)), *_marked("+", diff.text(3))]
    for file in tool.messages(3):
        lines += [f"*** Add File: {file.text(1)}", *_marked("+", file.text(2))]
    for file in tool.messages(4):
        lines.append(f"*** Delete File: {file.text(1)}")
    for update in tool.messages(5):
        lines.append(f"*** Update File: {update.text(1)}")
        if update.text(2):
            lines.append(f"*** Move to: {update.text(2)}")
        for hunk in update.messages(3):
            lines.append(" ".join(["@@", *hunk.texts(1)]))
            for mark, number in ((" ", 2), ("-", 3), ("+", 4), (" ", 5)):
                lines += _marked(mark, hunk.text(number))
    return "\n".join([*lines, "*** End Patch"])


def _marked(mark: str, text: str) -> list[str]:
    return [mark + line for line in text.removesuffix("\n").split("\n")] if text else []


def tool_result(result: Fields) -> r.ToolResult:
    number = _tool_number(result, _CALL_ID, _RESULT_CONTEXT)
    call_id = result.text(_CALL_ID)
    if number == _CANCELLED:
        return r.ToolResult(call_id, is_error=True, refused=True)
    if number == _SHELL:
        return _shell_result(call_id, result.message(number))
    failed = 2 in result.message(number) if number in _SUCCESS_OR_ERROR else None
    return r.ToolResult(call_id, "\n".join(texts_in(result.blob(number))), failed)


def _shell_result(call_id: str, result: Fields) -> r.ToolResult:
    still_running = 4
    finished = 5
    denied = 6
    if denied in result:
        return r.ToolResult(call_id, is_error=True, refused=True)
    if still_running in result:
        return r.ToolResult(call_id, result.message(still_running).text(1))
    if not result.numbers():
        return r.ToolResult(call_id)
    outcome = result.message(finished) if finished in result else result  # Older results have the same two fields.
    exit_code = outcome.integer(2)
    return r.ToolResult(call_id, outcome.text(1), exit_code != 0, exit_code)
