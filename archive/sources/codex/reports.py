"""Codex's reports on finished tool calls, in one form.

Older rollouts have an event for each kind of tool, and paginated ones a completed item. For a call
that a script made, the report is the only record.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..common import as_dict, as_list, as_name, as_text
from .state import Outcome

_FILE_VERBS = {"add": "Add", "delete": "Delete", "update": "Update"}
_ROOT_BEFORE_DRIVE = re.compile(r"^/(?=[A-Za-z]:)")
_ERRORS_BY_STATUS = {"completed": False, "failed": True, "declined": True}
# What the user ran has a message of its own, and a poll repeats the command that it waits for.
_NO_CALL_SOURCES = ("user_shell", "unified_exec_interaction")


class Report(NamedTuple):
    tool: str | None  # None where the report only adds to a call that is recorded elsewhere.
    input: Any
    output: Any
    outcome: Outcome


Fields = dict[str, Any]


def _outcome(fields: Fields) -> Outcome:
    status = as_text(fields.get("status"))
    if status == "declined":
        return Outcome(is_error=True, refused=True)
    exit_code = fields.get("exit_code")
    if isinstance(exit_code, int):
        return Outcome(exit_code != 0, exit_code)
    if isinstance(fields.get("success"), bool):
        return Outcome(not fields["success"])
    return Outcome(_ERRORS_BY_STATUS.get(status))


def _streams(fields: Fields) -> str:
    return as_text(fields.get("stdout")) + as_text(fields.get("stderr"))


def _local_path(location: Any) -> str | None:
    """Newer releases write a path as a file URI."""
    path = as_name(location)
    if path and path.startswith("file://"):
        return _ROOT_BEFORE_DRIVE.sub("", unquote(path.removeprefix("file://")))
    return path


def _command(fields: Fields) -> Report:
    tool = None if fields.get("source") in _NO_CALL_SOURCES else "exec_command"
    words = fields.get("command")
    match words:
        case [str(), "-NoProfile", "-Command", str(line)]:
            words = line
    arguments = {"command": words, "workdir": _local_path(fields.get("cwd"))}
    return Report(tool, arguments, fields.get("aggregated_output") or _streams(fields), _outcome(fields))


def _file_change(fields: Fields) -> Report:
    """Write the changes as a patch, which is the form that the call had."""
    lines = ["*** Begin Patch"]
    for path, change in sorted(as_dict(fields.get("changes")).items()):
        lines += _patch_section(path, as_dict(change))
    lines.append("*** End Patch")
    return Report("apply_patch", "\n".join(lines), _streams(fields), _outcome(fields))


def _patch_section(path: str, change: Fields) -> list[str]:
    # Early releases nest the change under its type.
    kind = as_text(change.get("type") or next(iter(change), None))
    change = as_dict(change.get(kind)) or change
    lines = [f"*** {_FILE_VERBS.get(kind, 'Update')} File: {path}"]
    if change.get("move_path"):
        lines.append(f"*** Move to: {change['move_path']}")
    content = as_text(change.get("content"))
    if kind == "add" and content:
        lines += [f"+{line}" for line in content.removesuffix("\n").split("\n")]
    _, opening, hunks = as_text(change.get("unified_diff")).partition("@@")
    if opening:
        lines.append(opening + hunks.partition("\n\nMoved to: ")[0].rstrip("\n"))
    return lines


def _mcp_call(fields: Fields) -> Report:
    invocation = as_dict(fields.get("invocation")) or fields
    result = as_dict(fields.get("result"))
    error = result.get("Err") or as_dict(fields.get("error")).get("message")
    result = as_dict(result.get("Ok")) or result
    outcome = _outcome(fields)
    if result or error:
        outcome.is_error = bool(outcome.is_error or error or "Err" in result or result.get("isError"))
    tool = f"mcp__{invocation.get('server')}__{invocation.get('tool')}"
    return Report(tool, invocation.get("arguments"), error or result.get("content"), outcome)


def _dynamic_call(fields: Fields) -> Report:
    output = fields.get("error") or fields.get("content_items")
    return Report(as_name(fields.get("tool")), fields.get("arguments"), output, _outcome(fields))


def _spawn(fields: Fields) -> Report:
    outcome = _outcome(fields)
    if fields.get("tool", "spawn_agent") != "spawn_agent":
        return Report(as_name(fields["tool"]), {"message": fields.get("prompt")}, fields.get("agents_states"), outcome)
    receivers = as_list(fields.get("receiver_thread_ids"))
    outcome.child = as_name(fields.get("new_thread_id") or next(iter(receivers), None))
    return Report("spawn_agent", {"message": fields.get("prompt")}, "", outcome)


def _agent_activity(fields: Fields) -> Report:
    if fields.get("kind") != "started":
        return Report(None, None, "", Outcome())
    outcome = Outcome(is_error=False, child=as_name(fields.get("agent_thread_id")))
    return Report("spawn_agent", {"task_name": fields.get("agent_path")}, "", outcome)


def _web_search(fields: Fields) -> Report:
    arguments = fields.get("action") or {"query": fields.get("query")}
    return Report("web_search", arguments, fields.get("results"), Outcome())


def _image_view(fields: Fields) -> Report:
    return Report("view_image", {"path": _local_path(fields.get("path"))}, "", Outcome())


def _image_generation(fields: Fields) -> Report:
    prompt = fields.get("revised_prompt") or fields.get("revisedPrompt")
    image = as_name(fields.get("result"))
    output = [{"image_url": f"data:image/png;base64,{image}"}] if image else ""
    return Report("image_generation", prompt, output, _outcome(fields))


# By the type of the event or the completed item, or by the kind of an extension's item.
READERS: dict[str, Callable[[Fields], Report]] = {
    "exec_command_end": _command,
    "CommandExecution": _command,
    "patch_apply_end": _file_change,
    "FileChange": _file_change,
    "mcp_tool_call_end": _mcp_call,
    "McpToolCall": _mcp_call,
    "dynamic_tool_call_response": _dynamic_call,
    "DynamicToolCall": _dynamic_call,
    "collab_agent_spawn_end": _spawn,
    "CollabAgentToolCall": _spawn,
    "sub_agent_activity": _agent_activity,
    "SubAgentActivity": _agent_activity,
    "web_search_end": _web_search,
    "WebSearch": _web_search,
    "web.search": _web_search,
    "view_image_tool_call": _image_view,
    "ImageView": _image_view,
    "image_generation_end": _image_generation,
    "ImageGeneration": _image_generation,
    "image_gen.generation": _image_generation,
}
