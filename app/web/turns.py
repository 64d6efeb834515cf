"""A page of a transcript, arranged for reading: each call on one line with its outcome, and few
headings.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...archive.texts import inert, strings_in
from ...schemas.results import TranscriptBlock, TranscriptMessage
from ...schemas.transcripts import Branch, Page

_GIST_LENGTH = 200
_GIST_ARGUMENTS = ("pattern", "query", "url", "description", "subject", "skill")


class Step(NamedTuple):
    number: int  # The block's place in its message.
    block: TranscriptBlock
    gist: str
    is_target: bool


class Turn(NamedTuple):
    message: TranscriptMessage
    steps: list[Step]
    voice: str  # "prompt", "assistant", or empty for a message that is folded away.
    has_heading: bool
    branches: list[Branch]
    starts_own_history: bool


def turns(page: Page) -> Iterator[Turn]:
    """Yield each message of a page with what the template needs to draw it."""
    speaker = "assistant" if page.offset else None
    first_own = _first_after_inherited(page.messages)
    for message in page.messages:
        steps = [
            Step(number, block, _gist(block, page.session.cwd), _is_target(page, message, block))
            for number, block in enumerate(message.blocks)
            if _is_shown(page, message, block)
        ]
        branches = [branch for branch in page.branches if branch.after == message.message_id]
        voice = _voice(page, message, speaker) if steps else ""
        has_heading = voice == "prompt" or voice not in ("", speaker)
        yield Turn(
            message,
            steps,
            voice,
            has_heading,
            branches,
            starts_own_history=message is first_own,
        )
        speaker = voice or speaker


def _first_after_inherited(messages: list[TranscriptMessage]) -> TranscriptMessage | None:
    for previous, message in pairwise(messages):
        if previous.inherited and not message.inherited:
            return message
    return None


def _voice(page: Page, message: TranscriptMessage, speaker: str | None) -> str:
    """Say whose words a message is shown as.

    A subagent's task is a prompt, though no human wrote it.
    """
    opens_subagent = page.session.relation == "subagent" and speaker is None and message.role == "user"
    if opens_subagent and message.text and not message.text.startswith(("<", "# AGENTS.md")):
        return "prompt"
    return {"human": "prompt", "assistant": "assistant"}.get(message.author, "")


def _is_shown(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    """Say whether a block gets its own line.

    A result does only if it cannot be shown inside its call.
    """
    if block.kind == "tool_result":
        pairing = page.pairings[block.call_id or ""]
        is_alone = not pairing.call_message_id or pairing.result_message_id != message.message_id
        return is_alone and bool(block.text or block.is_error)
    return block.kind in ("tool_call", "attachment") or bool(block.text and not block.text.isspace())


def _is_target(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    answer = page.pairings[block.call_id].result_message_id if block.call_id else None
    return page.target is not None and page.target in (message.message_id, answer)


def _gist(block: TranscriptBlock, cwd: str | None) -> str:
    """Sum up a block in the one line that shows while it is folded."""
    text = _call_gist(block, cwd) if block.kind == "tool_call" else block.text or ""
    text = text[: _GIST_LENGTH * 4]
    if block.kind == "thinking":
        text = text.replace("**", "")
    return " ".join(inert(text).split())[:_GIST_LENGTH]


def _call_gist(call: TranscriptBlock, cwd: str | None) -> str:
    if call.command:
        return call.command
    arguments = call.input if isinstance(call.input, dict) else {}
    for name in _GIST_ARGUMENTS:
        value = arguments.get(name)
        if value and isinstance(value, str):
            return value
    if call.path and cwd:
        return re.sub(rf"^{re.escape(cwd)}[/\\]", "", call.path) or call.path
    return call.path or " ".join(strings_in(call.input)[:8])
