"""A page of a transcript, arranged for reading: each call on one line with its outcome, and few headings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from threadkeep.archive.reading import markup
from threadkeep.archive.texts import strings_in
from threadkeep.schemas.reading import Branch, Page
from threadkeep.schemas.results import TranscriptBlock, TranscriptMessage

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
    has_heading: bool
    branches: list[Branch]
    starts_own_history: bool


def turns(page: Page) -> Iterator[Turn]:
    speaker, before = ("assistant" if page.offset else None), None
    for message in page.messages:
        steps = [
            Step(number, block, _gist(block, page.session.cwd), _is_target(page, message, block))
            for number, block in enumerate(message.blocks)
            if _is_shown(page, message, block)
        ]
        branches = [branch for branch in page.branches if branch.after == message.message_id]
        starts_own_history = bool(before and before.inherited and not message.inherited)
        speaks = bool(steps) and message.author in ("human", "assistant")
        heading = speaks and (message.author == "human" or speaker != "assistant")
        yield Turn(message, steps, heading, branches, starts_own_history)
        speaker, before = message.author if speaks else speaker, message


def _is_shown(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    """A result is shown inside its call, unless that call is not in the transcript."""
    if block.kind == "tool_result":
        pairing = page.pairings[block.call_id or ""]
        return not pairing.call_message_id or pairing.result_message_id != message.message_id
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
    return " ".join(markup.visible(text[: _GIST_LENGTH * 4]).split())[:_GIST_LENGTH]
