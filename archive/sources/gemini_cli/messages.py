"""One message of a Gemini CLI session: who wrote it, and the rows that it gives."""

import re
from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ...texts import strings_in
from ...times import from_iso
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text
from ..shapes import gemini
from ..shapes.gemini import parts_of

Fields = dict[str, Any]

SESSION_CONTEXT = "<session_context>"
SUMMARY_RECEIPT = "Got it. Thanks for the additional context!"
NOTICES = ("info", "warning", "error")
_SHELL_TOOL = "run_shell_command"
_USER_SHELL_START = "I ran the following shell command:\n```sh\n"
_USER_SHELL_RESULT = "\n```\n\nThis produced the following result:\n```\n"
# How the texts start that the tool sends in the person's name.
_HARNESS_PROMPTS = (
    SESSION_CONTEXT,
    "<hook_context>",
    "<state_snapshot>",
    "System: Please continue.",
    "System: Potential loop detected.",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context,",
    "- **Workspace Directories:**\n",
    "User has manually exited Plan Mode. Switching to ",
    _USER_SHELL_START,
)
# What the tool writes in the model's name.
_HARNESS_REPLIES = (
    SUMMARY_RECEIPT,
    "[The previous response was interrupted before it completed.]",
    "Binary content received. Proceeding with analysis.",
)
_STEERING = ("User steering update:\n<user_input>", "User hints:\n<user_input>")
_WORKSPACE = re.compile(r"(?m)^- \*\*Workspace Directories:\*\*\n  - (.+)$")
_EXIT_CODE = r"(?m)^Exit Code: (-?\d{1,9})$"
_SPILL = re.compile(r"For full output see: .*[/\\](session-[^/\\\n]+)[/\\]([^/\\\n]+)\n")
# Earlier releases named the command and its folder before the output.
_HEADER = re.compile(r"(?:Command: .{0,20000}?\nDirectory: [^\n]*\n)?(?:<untrusted_context>\n)?Output: ", re.S)
_IS_ERROR = {"success": False, "error": True, "cancelled": True}


def words_of(message: Fields) -> str:
    """Join a message's text, without the model's thoughts."""
    parts = parts_of(message.get("content"))
    return "".join(as_text(part.get("text")) for part in parts if not part.get("thought"))


def has_files(message: Fields) -> bool:
    return any("inlineData" in part or "fileData" in part for part in parts_of(message.get("content")))


def is_synthetic(message: Fields) -> bool:
    """Whether a message lacks all that the tool records of a real request. Every prompt does."""
    if message.get("type") != "gemini":
        return message.get("type") == "user"
    is_recorded = message.get("model") or message.get("tokens") or message.get("toolCalls")
    return isinstance(message.get("content"), list) and not is_recorded


def is_summary(text: str) -> bool:
    """Whether this is the summary that a compression writes. The model may put its notes before it."""
    return text.lstrip().startswith(("<state_snapshot>", "<scratchpad>", "```")) and "<state_snapshot>" in text


def is_harness_prompt(text: str) -> bool:
    return text.lstrip().startswith(_HARNESS_PROMPTS)


def without_header(text: str) -> str:
    """Return a tool's result from where the command's own output starts."""
    header = _HEADER.match(text)
    return text[header.end() :] if header else text


def rows(message: Fields, row: r.Message, usage_revision: int) -> Iterator[r.Item]:
    """Yield what a message holds.

    `row` comes with the message's keys and place, and is filled in here. Its author is "injected"
    where the caller knows that neither the person nor the model wrote the message.
    """
    row.blocks = _blocks(message.get("content"))
    if row.role == "gemini":
        yield from _reply(message, row, usage_revision)
    elif row.role != "user" and row.role not in NOTICES:
        detail = as_text(message.get("content"))
        yield r.Event(row.session, row.role, row.at, detail, row.key, row.parent, unknown=True)
    elif row.blocks:
        yield from _prompt(message, row)
    else:
        yield r.Link(row.session, row.key, row.parent, row.at)
        yield r.PassedOver("tool_results" if row.role == "user" else "bookkeeping")


def _blocks(content: Any) -> list[r.Block]:
    blocks: list[r.Block] = []
    for part in parts_of(content):
        text = as_text(part.get("text"))
        blocks += [r.Context(text)] if is_harness_prompt(text) else gemini.said(part)
    return blocks


def _prompt(message: Fields, row: r.Message) -> Iterator[r.Item]:
    """Yield a message in the user's role, or a notice."""
    typed = _typed(message, row.blocks) if row.role == "user" and row.author == "human" else None
    if typed:
        if words_of(message).startswith(_STEERING):  # An earlier parser took the harness's words for prose too.
            yield common.former_blocks("gemini-cli", row)
        row.blocks = typed
        yield row
        return
    _mark_injected(row)
    words = words_of(message)
    if words.startswith(_USER_SHELL_START):
        yield from _user_shell(words, row)
        return
    yield row
    workspace = _WORKSPACE.search(words) if words.startswith(SESSION_CONTEXT) else None
    if workspace:
        yield r.Session(row.session, cwd=workspace[1])


def _mark_injected(row: r.Message) -> None:
    row.author = "injected"
    row.blocks = common.as_injected(row.blocks)
    row.glued = True


def _typed(message: Fields, blocks: list[r.Block]) -> list[r.Block] | None:
    """Return the blocks with only what the person typed as prose, or None if they typed nothing."""
    for block in blocks:
        if isinstance(block, r.Text) and block.text.startswith(_STEERING):  # Typed while the agent was busy.
            others = [_as_context(other) for other in blocks if other is not block]
            return [*(common.inside(block.text, "user_input") or ()), *others]
    comes_with_results = any("functionResponse" in part for part in parts_of(message.get("content")))
    if comes_with_results or not common.has_own_words(blocks):
        return None
    shown = _blocks(message.get("displayContent"))
    if not shown:
        return blocks
    # The content has each @file spelled out.
    return [*shown, *(_as_context(block) for block in blocks if block not in shown)]


def _as_context(block: r.Block) -> r.Block:
    return r.Context(block.text) if isinstance(block, r.Text) else block


def _user_shell(words: str, row: r.Message) -> Iterator[r.Item]:
    """Yield a command that the person ran with `!`, which the tool reports to the model in a sentence."""
    quoted = words.removeprefix(_USER_SHELL_START).removesuffix("\n```")
    command, _, output = (re.sub(r"\\([\\`])", r"\1", text) for text in quoted.partition(_USER_SHELL_RESULT))
    key = f"{row.key}/shell"
    row.blocks.append(common.tool_call(key, _SHELL_TOOL, {"command": command}))
    yield row
    result = r.ToolResult(key, output)
    yield r.Message(row.session, key, "tool", "tool", [result], row.at, parent=row.key, glued=True)


def _reply(message: Fields, row: r.Message, usage_revision: int) -> Iterator[r.Item]:
    row.model = as_name(message.get("model"))
    if is_synthetic(message):
        texts = (part.get("text") for part in parts_of(message["content"]))
        if row.author == "injected" or any(text in _HARNESS_REPLIES for text in texts):
            _mark_injected(row)
    calls = {
        f"{row.key}/{call.get('id') or number}": call for number, call in enumerate(as_list(message.get("toolCalls")))
    }
    call_blocks = [common.tool_call(key, call.get("name"), call.get("args")) for key, call in calls.items()]
    row.blocks = [*_thoughts(message), *row.blocks, *call_blocks]
    yield row
    tokens = as_dict(message.get("tokens"))
    if tokens:
        yield _usage(tokens, row, usage_revision)
    for key, call in calls.items():
        if call.get("result") or str(call.get("status")) in _IS_ERROR:
            ended_at = from_iso(call.get("timestamp")) or row.at
            blocks = _result(key, call)
            yield r.Message(row.session, key, "tool", "tool", blocks, ended_at, parent=row.key, glued=True)
            if len(calls) > 1 and len(as_list(call.get("result"))) > 1:
                # An earlier parser gave the call every result that is listed with it.
                former = r.Message(row.session, key, "tool", "tool", _result(key, call | {"id": None}), ended_at)
                if former.blocks != blocks:
                    former.blocks = former.blocks[:1]  # Its attachments are as they were.
                    yield common.former_blocks("gemini-cli", former)


def _thoughts(message: Fields) -> Iterator[r.Block]:
    for thought in as_list(message.get("thoughts")):
        lines = strings_in([thought.get("subject"), thought.get("description")])
        if lines:
            yield r.Thinking("\n".join(lines))


def _usage(tokens: Fields, row: r.Message, revision: int) -> r.Usage:
    """`cached` is part of `input`, but `tool` is not, and `thoughts` is not part of `output`."""
    cached = as_count(tokens.get("cached"))
    uncached = max(as_count(tokens.get("input")) - cached, 0)
    thinking = as_count(tokens.get("thoughts"))
    return r.Usage(
        row.session,
        row.key,
        anchor=row.key,
        model=row.model,
        at=row.at,
        input=uncached + as_count(tokens.get("tool")),
        cache_read=cached,
        output=as_count(tokens.get("output")) + thinking,
        reasoning=thinking,
        revision=revision,
    )


def _result(key: str, call: Fields) -> list[r.Block]:
    responses = [as_dict(as_dict(part).get("functionResponse")) for part in as_list(call.get("result"))]
    # When the tool rewrites its history, each call is given the results of all that ran with it.
    own = [response for response in responses if call.get("id") and response.get("id") == call["id"]]
    others = _blocks(call.get("result"))
    outputs = [response.get("response") for response in own or responses]
    outputs += [block.text for block in others if isinstance(block, r.Text)]
    text = "\n".join(strings_in(outputs) or strings_in(call.get("resultDisplay")))
    status = str(call.get("status"))
    result = r.ToolResult(key, text, _IS_ERROR.get(status), child=as_name(call.get("agentId")))
    result.refused = status == "cancelled"
    if call.get("name") == _SHELL_TOOL:
        result.exit_code = common.exit_code_in(text, _EXIT_CODE)
        if result.exit_code:  # A command that fails is still a success to the tool.
            result.is_error = True
    spill = _SPILL.search(text[:1000])
    if spill:
        result.spill = r.scoped(*spill.groups())
    return [result, *(block for block in others if isinstance(block, r.Attachment))]
