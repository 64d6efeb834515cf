"""A page of a transcript, arranged for reading: each call on one line with its outcome, and few headings."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...archive.texts import inert, strings_in
from ...schemas.results import TranscriptBlock, TranscriptMessage
from ...schemas.transcripts import Branch, Page

_GIST_LENGTH = 200
_TELLING_ARGUMENTS = ("pattern", "query", "url", "description", "subject", "skill")


class Step(NamedTuple):
    number: int  # The block's place in its message.
    block: TranscriptBlock
    gist: str
    is_target: bool


class Turn(NamedTuple):
    message: TranscriptMessage
    steps: list[Step]
    voice: str  # prompt, assistant, or nothing for what is folded away.
    has_heading: bool
    branches: list[Branch]
    starts_own_history: bool


def turns(page: Page) -> Iterator[Turn]:
    speaker = "assistant" if page.offset else None
    first_own = next((b for a, b in pairwise(page.messages) if a.inherited and not b.inherited), None)
    for message in page.messages:
        steps = [
            Step(number, block, _gist(block, page.session.cwd), _is_target(page, message, block))
            for number, block in enumerate(message.blocks)
            if _is_shown(page, message, block)
        ]
        branches = [branch for branch in page.branches if branch.after == message.message_id]
        voice = _voice(page, message, speaker) if steps else ""
        heading = voice == "prompt" or voice not in ("", speaker)
        yield Turn(message, steps, voice, heading, branches, message is first_own)
        speaker = voice or speaker


def _voice(page: Page, message: TranscriptMessage, speaker: str | None) -> str:
    """No human wrote a subagent's task, but it reads as the prompt."""
    opens_subagent = page.session.relation == "subagent" and speaker is None and message.role == "user"
    if opens_subagent and message.text and not message.text.startswith(("<", "# AGENTS.md")):
        return "prompt"
    return {"human": "prompt", "assistant": "assistant"}.get(message.author, "")


def _is_shown(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    """A result is shown inside its call, unless that call is not in the transcript."""
    if block.kind == "tool_result":
        pairing = page.pairings[block.call_id or ""]
        is_alone = not pairing.call_message_id or pairing.result_message_id != message.message_id
        return is_alone and bool(block.text or block.is_error)
    return block.kind in ("tool_call", "attachment") or bool(block.text and not block.text.isspace())


def _is_target(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    answer = page.pairings[block.call_id].result_message_id if block.call_id else None
    return page.target is not None and page.target in (message.message_id, answer)


def _gist(block: TranscriptBlock, cwd: str | None) -> str:
    text = block.text or ""
    if block.kind == "tool_call":
        arguments = block.input if isinstance(block.input, dict) else {}
        telling = next((arguments[name] for name in _TELLING_ARGUMENTS if isinstance(arguments.get(name), str)), None)
        path = block.path and cwd and re.sub(rf"^{re.escape(cwd)}[/\\]", "", block.path)
        text = block.command or telling or path or block.path or " ".join(strings_in(block.input)[:8])
    elif block.kind == "thinking":
        text = text[: _GIST_LENGTH * 4].replace("**", "")
    return " ".join(inert(text[: _GIST_LENGTH * 4]).split())[:_GIST_LENGTH]
