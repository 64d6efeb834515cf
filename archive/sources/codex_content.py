"""Reading the content of Codex items: who wrote a block, and how a tool call ended."""

import re
from typing import Any

from ...schemas import records as r
from . import common

_KNOWN_TAGS = "environment_context|skill|turn_aborted|recommended_plugins|user_instructions|permissions instructions"
_SURELY_HARNESS = re.compile(rf"\s*(?:# AGENTS\.md instructions|Warning: apply_patch|<(?:{_KNOWN_TAGS})>)")
# Codex wraps its own text in an element, and releases add new ones: any whole snake_case element counts.
_HARNESS = re.compile(
    r"\s*(?:# AGENTS\.md|Warning: apply_patch was requested via|</?image(?: name=[^>]*)?>\s*$"
    rf"|<(?:{_KNOWN_TAGS})>"
    r"|<([a-z]+(?:_[a-z]+)+)(?: [^>]*)?>(?s:.*)</\1>\s*$)"
)
_IDE_REQUEST = re.compile(r"^#+ My request(?: for Codex)?:?[ \t]*\r?\n", re.M)
# Only the header is the harness's. What follows "Output:" is the command's own, and can say anything.
_EXITED = re.compile(
    r"Exit code: (-?\d{1,9})|(?:Chunk ID: .*\n)?(?:Wall time: .*\n)Process exited with code (-?\d{1,9})"
)
_REFUSALS = ("exec command rejected by user", "patch rejected by user", "rejected by user", "aborted by user")
_FAILURES = re.compile(
    r"failed in sandbox|apply_patch verification|execution error|failed to parse function arguments|unsupported call"
    r"|patch rejected|(?:exec_command|write_stdin) failed"
)
_PATCHED_PATH = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)", re.M)


def message_blocks(content: Any, kinds: list[Any], from_user: bool) -> list[r.Block]:
    """`kinds` are the labels that newer versions give each block."""
    blocks: list[r.Block] = []
    parts = [{"text": content}] if isinstance(content, str) else content or []
    for number, part in enumerate(parts):
        text = part.get("text")
        if "image_url" in part:
            blocks.append(common.attachment_at(part["image_url"]))
        elif not text:
            continue
        elif not from_user:
            blocks.append(r.Text(text))
        elif kinds[number] != "user.text" if len(kinds) == len(parts) else _HARNESS.match(text):
            blocks.append(r.Context(text))
        elif text.lstrip().startswith(("# Context from my IDE", "# Files mentioned")) and (
            ask := _IDE_REQUEST.search(text)
        ):
            blocks += [r.Context(text[: ask.end()], "ide"), r.Text(text[ask.end() :].strip())]
        else:
            blocks.append(r.Text(text))
    return blocks


def may_be_typed(blocks: list[r.Block]) -> bool:
    """People also wrap their words in elements."""
    return len(blocks) == 1 and isinstance(blocks[0], r.Text) and not _SURELY_HARNESS.match(blocks[0].text)


def tool_call(key: str, name: str, arguments: Any) -> r.ToolCall:
    arguments = common.json_or_text(arguments)
    command, path = common.command_in(arguments), common.path_in(arguments)
    patch = arguments.get("input", command) if isinstance(arguments, dict) else arguments
    if isinstance(patch, str) and "apply_patch" in (name, patch[:11]) and (patched := _PATCHED_PATH.search(patch)):
        path = patched[1].strip()
    return r.ToolCall(key, name, arguments, command, path)


def tool_result(key: str, output: Any) -> list[r.Block]:
    result, media = r.ToolResult(key), list[r.Block]()
    if isinstance(output, list):
        media = [common.attachment_at(part["image_url"]) for part in output if "image_url" in common.as_dict(part)]
        others = (part for part in output if "image_url" not in common.as_dict(part))
        output = "\n".join(common.as_text(common.as_dict(part).get("text", part)) for part in others)
    parsed = common.json_or_text(output)
    if isinstance(parsed, dict) and "output" in parsed and "metadata" in parsed:
        result.text, result.exit_code = (
            common.as_text(parsed["output"]),
            common.as_dict(parsed["metadata"]).get("exit_code"),
        )
    else:
        result.text = common.as_text(output)
        result.child = child if isinstance(child := common.as_dict(parsed).get("agent_id"), str) else None
        if exited := _EXITED.match(result.text):
            result.exit_code = int(exited[1] or exited[2])
    if result.exit_code is not None:
        result.is_error = result.exit_code != 0
    elif result.text.startswith(_REFUSALS):
        result.is_error = result.refused = True
    elif _FAILURES.match(result.text):
        result.is_error = True
    return [result, *media]


def outcome_of(event: dict[str, Any]) -> tuple[bool, int | None] | None:
    if isinstance(code := event.get("exit_code"), int):
        return code != 0, code
    if isinstance(event.get("success"), bool):
        return not event["success"], None
    if result := common.as_dict(event.get("result")):
        return "Err" in result or bool(common.as_dict(result.get("Ok")).get("isError")), None
    return None
