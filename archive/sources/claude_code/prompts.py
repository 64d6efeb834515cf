"""The lines that Claude Code files under the user's role: prompts, tool results and attached context."""

import re
from typing import Any

from ....schemas import records as r
from .. import common
from .lines import Line, Outcome, Part, Step, body_of, parts_of
from .text import APPROVED_PLAN, plan_feedback, refusal_words, split_prompt

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b")
_SPILL_PATH = re.compile(
    r"saved to: (?:.*[/\\](?P<session>[^/\\\n]+)[/\\]tool-results)?(?:.*[/\\])?(?P<name>[^/\\\n]+)"
)
_SPILL_HEADER_LENGTH = 1500
_REFUSALS = (
    "The user doesn't",
    "[Request interrupted by user",
    "Permission for this tool use was denied",
    "The agent proposed a plan that was rejected by the user",
)
_TOOL_LOADED = "Tool loaded."  # The harness writes this after the result of a search for tools.
_TASK_REPORT_OPENINGS = ("<retrieval_status>", "<status>")
_TASK_EXIT_CODE = re.compile(r"<exit_code>(-?\d{1,9})</exit_code>")
_TASK_HEADER_LENGTH = 300


def message(
    step: Step, role: str, author: r.Author, blocks: list[r.Block], glued: bool, model: str | None = None
) -> r.Message:
    return r.Message(step.session, step.key, role, author, blocks, step.at, model, step.parent, glued)


def user_message(line: Line, step: Step, main: str) -> r.Message:
    """Read a `user` line. `main` is the session that the file belongs to."""
    blocks: list[r.Block] = []
    from_tool = False
    for part in parts_of(body_of(line).content):
        if part.type == "tool_result":
            from_tool = True
            blocks += result_blocks(part, line, line.session_id or main)
        elif from_tool and part.text == _TOOL_LOADED:
            blocks.append(r.Context(part.text))
        elif part.type == "text":
            blocks += split_prompt(part.text)
        elif part.source:
            blocks.append(media_block(part.source))
    if from_tool and not any(type(block) is r.Text for block in blocks):
        return message(step, "user", "tool", blocks, glued=True)
    is_delegated = step.session != main
    is_automatic = is_automatic_origin(line.origin) or line.prompt_source == "system" or line.scheduled_task_id
    injected = bool(is_delegated or is_automatic or line.is_meta or line.is_compact_summary)
    return prompt_message(step, blocks, injected=injected)


def is_automatic_origin(origin: Any) -> bool:
    return common.as_dict(origin).get("kind") not in (None, "human")


def approved_plan(said: r.Message) -> str | None:
    """Return the text of the plan, if this is the message with which the harness starts work on one."""
    if said.author == "injected":
        for block in said.blocks:
            if type(block) is r.Text and block.text.startswith(APPROVED_PLAN):
                return block.text.removeprefix(APPROVED_PLAN)
    return None


def typed_replies(line: Line, said: r.Message) -> list[r.Message]:
    """Return what the person typed into a dialog, which the harness wrapped in a result or a plan."""
    texts = [refusal_words(block.text) for block in said.blocks if type(block) is r.ToolResult and block.refused]
    outcome = line.tool_use_result
    if isinstance(outcome, Outcome) and outcome.answers:
        texts += _typed_answers(outcome)
    plan = approved_plan(said)
    if plan:
        texts.append(plan_feedback(plan))
    words = "\n\n".join(dict.fromkeys(filter(None, texts))) if texts else ""
    if not words:
        return []
    step = Step(said.session, r.scoped(said.key, "typed"), said.key, said.at)
    return [message(step, "user", "human", [r.Text(words)], glued=True)]


def _typed_answers(outcome: Outcome) -> list[str]:
    """Return the answers to the agent's questions that were typed, and not picked from its options."""
    typed = []
    for question in map(common.as_dict, common.as_list(outcome.questions)):
        answer = common.as_dict(outcome.answers).get(common.as_text(question.get("question")))
        if not isinstance(answer, str):
            continue
        rest = f", {answer}, "  # Several choices are joined by commas.
        options = map(common.as_dict, common.as_list(question.get("options")))
        for label in sorted((common.as_text(option.get("label")) for option in options), key=len, reverse=True):
            rest = rest.replace(f", {label}, ", ", ", 1)
        own_words = rest.removeprefix(", ").removesuffix(", ").strip()
        if own_words:
            typed.append(own_words if question.get("multiSelect") else answer)
    return typed


def prompt_message(step: Step, blocks: list[r.Block], role: str = "user", injected: bool = False) -> r.Message:
    """Make a human message, or an injected one if all of it is the harness's."""
    if injected or not common.has_own_words(blocks):
        return message(step, role, "injected", common.as_injected(blocks), glued=True)
    return message(step, role, "human", blocks, glued=False)


def prompt_blocks(parts: list[Part]) -> list[r.Block]:
    blocks: list[r.Block] = []
    for part in parts:
        if part.type == "text":
            blocks += split_prompt(part.text)
        else:
            blocks.append(media_block(part.source))
    return blocks


def media_block(source: Any) -> r.Attachment:
    source = common.as_dict(source)
    if source.get("type") == "text":
        return r.Attachment(media_type=source.get("media_type"), text=common.as_text(source.get("data")))
    return r.Attachment(source.get("url"), source.get("media_type"), data=source.get("data"))


def result_blocks(part: Part, line: Line, main: str) -> list[r.Block]:
    """Return a tool's result, followed by the images and documents in it."""
    text, media = _text_and_media(part.content)
    result = r.ToolResult(part.tool_use_id, text, bool(part.is_error))
    if part.is_error:
        result.refused = text.startswith(_REFUSALS)
        exit_code = _EXIT_CODE.match(text)
        if exit_code:
            result.exit_code = int(exit_code[1])
    elif text.startswith(_TASK_REPORT_OPENINGS):  # A report on a command that ran in the background.
        exit_code = _TASK_EXIT_CODE.search(text[:_TASK_HEADER_LENGTH].partition("<output>")[0])
        if exit_code:
            result.exit_code = int(exit_code[1])
    outcome = line.tool_use_result
    if isinstance(outcome, Outcome) and isinstance(outcome.agent_id, str):
        result.child = r.scoped(main, outcome.agent_id)
    if text.startswith("<persisted-output>"):
        result.spill = _spill_key(text, main)
    return [result, *media]


def _text_and_media(content: Any) -> tuple[str, list[r.Block]]:
    if not isinstance(content, list):
        return common.as_text(content), []
    texts = []
    media: list[r.Block] = []
    for item in content:
        fields = common.as_dict(item)
        if "source" in fields:
            media.append(media_block(fields["source"]))
        else:
            texts.append(common.as_text(fields.get("text", item)))
    return "\n".join(texts), media


def _spill_key(text: str, main: str) -> str | None:
    """Return the key of the side file that holds the whole of a long output."""
    path = _SPILL_PATH.search(text, 0, _SPILL_HEADER_LENGTH)
    if not path:
        return None
    # A fork replays the path of the session that wrote the file.
    names_session = path["session"] and common.UUID.fullmatch(path["session"])
    return r.scoped(path["session"] if names_session else main, path["name"].strip())
