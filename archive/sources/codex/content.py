"""What a Codex tool call did and how it ended, read from its input and output."""

import re
from typing import Any

from ....schemas import records as r
from .. import common
from ..common import as_dict, as_list, as_text

# Only the header is the harness's. What follows "Output:" is the command's own, and can say anything.
_HEADER = re.compile(
    r"(?:(?:Chunk ID: |Wall time:? |Exit code: |Process (?:exited|running) with |Original token count: "
    r"|Total output lines: |Script (?:completed|failed|terminated|running with )).*\n)+Output:\n*"
)
_EXITED = re.compile(r"(?:Exit code: |(?:Chunk ID: .*\n)?Wall time: .*\nProcess exited with code )(?P<code>-?\d{1,9})")
_RUNNING = re.compile(
    r"(?:Chunk ID: .*\n)?Wall time: .*\nProcess running with session ID (?P<process>\S+)"
    r"|Script running with cell ID (?P<cell>\S+)"
)
_REFUSAL = re.compile(
    r"(?:exec command |patch )?rejected by user|(?:Wall time: .*\n)?aborted by user"
    r"|exec_command failed(?s:.*)Rejected\(\\?\"rejected by user"
    r"|(?:Wall time: .*\nOutput:\n)?(?:\[\{\"type\":\"text\",\"text\":\")?user (?:rejected|cancelled) MCP tool call"
)
_FAILURE = re.compile(
    r"failed in sandbox|apply_patch verification|execution error|failed to parse (?:\w+ arguments|apply_patch)"
    r"|unsupported (?:custom tool )?call|patch rejected|(?:exec_command|write_stdin|collab spawn) failed"
    r"|Script failed\n|approval policy is \w+; reject command|This action was rejected due to"
    r"|(?:Command|Tool call) blocked by PreToolUse hook|unable to (?:locate|read|resolve) image"
    r"|Agent depth limit reached|\w+ handler received unsupported payload|aborted\Z"
)
# These tools' output always has an envelope, so bare text is the harness's. Other tools may say anything.
_SHELL_TOOLS = ("shell", "container.exec", "local_shell", "shell_command", "exec_command", "apply_patch")
_SHELL_FAILURE = re.compile(r"error: |sandbox error|command timed out|retry failed|(?:exec )?command rejected")
_SUCCESS = re.compile(r"Script completed\n|Success\. Updated the following files:|Plan updated\Z")

_PATCH_COMMAND = re.compile(r"(?:cd [^\n]*&& *)?apply_?patch\b")
_PATCHED_PATH = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)", re.M)

_SCRIPT_COMMAND = re.compile(
    r"""tools\.(?:exec|shell)_command\(\s*\{[^{}]{0,300}?\b(?:cmd|command)["']?\s*:\s*"""
    r"""(?P<quote>["'`])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*)(?P=quote)\s*[,}]""",
    re.S,
)
_SCRIPT_ESCAPE = re.compile(r"\\(?:u(?P<code>(?![dD][89a-fA-F])[0-9a-fA-F]{4})|(?P<character>[^u]))")
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}

_USER_COMMAND = re.compile(
    r"<user_shell_command>\n<command>\n(?P<command>.*?)\n</command>\n<result>\nExit code: (?P<code>-?\d{1,9})\n"
    r"Duration: [^\n]*\nOutput:\n",
    re.S,
)
_TYPED_ANSWER = "user_note: "


def tool_call(key: str, name: str, arguments: Any) -> r.ToolCall:
    call = common.tool_call(key, name, arguments)
    patch = call.input.get("input", call.command) if isinstance(call.input, dict) else call.input
    if isinstance(patch, str) and (name == "apply_patch" or _PATCH_COMMAND.match(patch)):
        heading = _PATCHED_PATH.search(patch)
        if heading:
            call.path = heading[1].strip()
    return call


def script_commands(script: Any) -> str | None:
    """The commands that a script spells out, one after another. Patches are reported by themselves."""
    if not isinstance(script, str):
        return None
    commands = (_SCRIPT_ESCAPE.sub(_unescape, found["text"]) for found in _SCRIPT_COMMAND.finditer(script))
    return "\n".join(command for command in commands if not _PATCH_COMMAND.match(command)) or None


def _unescape(escape: re.Match[str]) -> str:
    if escape["code"]:
        return chr(int(escape["code"], 16))
    return _ESCAPED_CHARACTERS.get(escape["character"], escape["character"])


def script_exit_code(output: Any) -> int | None:
    """The first failing exit code, or else 0, among the command results that a script printed whole."""
    codes = []
    for part in as_list(output):
        result = as_dict(common.json_or_text(as_dict(part).get("text")))
        if "wall_time_seconds" in result and isinstance(result.get("exit_code"), int):
            codes.append(result["exit_code"])
    return next((code for code in codes if code), 0) if codes else None


def text_and_media(output: Any) -> tuple[Any, list[r.Block]]:
    """Separate the images from an output that is a list of parts."""
    if not isinstance(output, list):
        return output, []
    texts = []
    media: list[r.Block] = []
    for part in output:
        if "image_url" in as_dict(part):
            media.append(common.attachment_at(part["image_url"]))
        else:
            texts.append(as_text(as_dict(part).get("text", part)))
    return "\n".join(texts), media


def tool_result(key: str, output: Any, tool: str | None) -> r.ToolResult:
    result = r.ToolResult(key)
    fields = as_dict(common.json_or_text(output))
    if "output" in fields and "metadata" in fields:
        result.text = as_text(fields["output"])
        result.exit_code = as_dict(fields["metadata"]).get("exit_code")
    else:
        result.text = as_text(output)
        result.child = common.as_name(fields.get("agent_id"))
        exited = _EXITED.match(result.text)
        if exited:
            result.exit_code = int(exited["code"])
    if result.exit_code is not None:
        result.is_error = result.exit_code != 0
    elif _REFUSAL.match(result.text):
        result.is_error = True
        result.refused = True
    elif _FAILURE.match(result.text) or (tool in _SHELL_TOOLS and _SHELL_FAILURE.match(result.text)):
        result.is_error = True
    elif _SUCCESS.match(result.text):
        result.is_error = False
    return result


def without_header(text: str) -> str:
    """A tool's output without the header that the harness put before it."""
    header = _HEADER.match(text)
    return text[header.end() :] if header else text


def left_running(text: str) -> str | None:
    """The name of the process or script that an output says is still running."""
    running = _RUNNING.match(text)
    if running is None:
        return None
    return f"process {running['process']}" if running["process"] else f"cell {running['cell']}"


def polled_by(call: r.ToolCall) -> str | None:
    """The name of the process or script that a call waits for, as `left_running` gives it."""
    if call.name == "write_stdin":
        return f"process {as_dict(call.input).get('session_id')}"
    if call.name == "wait":
        return f"cell {as_dict(call.input).get('cell_id')}"
    return None


def user_command(key: str, text: str) -> list[r.Block]:
    """The call and its result, if this text reports a command that the user ran with `!`."""
    found = _USER_COMMAND.match(text)
    if found is None:
        return []
    command = found["command"]
    exit_code = int(found["code"])
    output = text[found.end() :].rpartition("\n</result>")[0]
    return [
        r.ToolCall(key, "user_shell", {"command": command}, command),
        r.ToolResult(key, output, exit_code != 0, exit_code),
    ]


def typed_answers(output: Any) -> list[r.Block]:
    """What the user typed in reply to the agent's questions, beyond choosing among its options."""
    questions = as_dict(as_dict(common.json_or_text(output)).get("answers"))
    answers = [as_text(answer) for reply in questions.values() for answer in as_list(as_dict(reply).get("answers"))]
    return [r.Text(answer.removeprefix(_TYPED_ANSWER)) for answer in answers if answer.startswith(_TYPED_ANSWER)]
