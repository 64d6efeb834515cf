"""What a Codex tool call did and how it ended, read from its input and output."""

import re
from typing import Any

from ...schemas import records as r
from . import common
from .codex_state import Outcome
from .common import as_dict, as_text

# Only the header is the harness's. What follows "Output:" is the command's own, and can say anything.
_EXITED = re.compile(r"(?:Exit code: |(?:Chunk ID: .*\n)?Wall time: .*\nProcess exited with code )(?P<code>-?\d{1,9})")
_REFUSALS = ("exec command rejected by user", "patch rejected by user", "rejected by user", "aborted by user")
_FAILURES = re.compile(
    r"failed in sandbox|apply_patch verification|execution error|failed to parse function arguments"
    r"|unsupported call|patch rejected|(?:exec_command|write_stdin) failed"
)
_PATCHED_PATH = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)", re.M)


def tool_call(key: str, name: str, arguments: Any) -> r.ToolCall:
    call = common.tool_call(key, name, arguments)
    patch = call.input.get("input", call.command) if isinstance(call.input, dict) else call.input
    if isinstance(patch, str) and (name == "apply_patch" or patch.startswith("apply_patch")):
        heading = _PATCHED_PATH.search(patch)
        if heading:
            call.path = heading[1].strip()
    return call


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


def tool_result(key: str, output: Any) -> r.ToolResult:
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
    elif result.text.startswith(_REFUSALS):
        result.is_error = True
        result.refused = True
    elif _FAILURES.match(result.text):
        result.is_error = True
    return result


def outcome_of(event: dict[str, Any]) -> Outcome | None:
    """How a call ended, if this event says so."""
    exit_code = event.get("exit_code")
    if isinstance(exit_code, int):
        return Outcome(exit_code != 0, exit_code)
    if isinstance(event.get("success"), bool):
        return Outcome(not event["success"])
    result = as_dict(event.get("result"))
    if result:
        return Outcome("Err" in result or bool(as_dict(result.get("Ok")).get("isError")))
    return None
