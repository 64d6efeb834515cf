"""A page of a transcript, arranged for reading: each call on one line with its outcome, and few
headings.
"""

import re
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote

from ...archive.sources import citation_markers
from ...archive.sources.codex.content import without_header
from ...archive.texts import inert, strings_in
from ...archive.transcripts import harness
from ...archive.transcripts.markup import CITATION_TITLE
from ...archive.transcripts.tool_inputs import TODO_FIELDS, Todo, todos_in
from ...schemas.results import TranscriptBlock, TranscriptMessage
from ...schemas.transcripts import Branch, Page

_GIST_LENGTH = 200
_GIST_ARGUMENTS = ("pattern", "query", "url", "description", "subject", "skill", "title")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)", re.MULTILINE)
_WEB_ADDRESS = re.compile(r"https?://(?:www\.)?(?P<host>[\w.-]+)")
_HEADINGS = {"human": "You", "assistant": "Assistant", "plan": "Approved plan", "task": "Task", "document": "Document"}
_LABELS = {"compaction": "Compacted", "interruption": "Interrupted", "notice": "Notice"}


class Step(NamedTuple):
    number: int  # The block's place in its message.
    block: TranscriptBlock
    text: str  # As Markdown, with a link for each citation.
    gist: str
    is_target: bool


class Turn(NamedTuple):
    message: TranscriptMessage
    offset: int
    steps: list[Step]
    voice: str  # "prompt", "assistant", or empty for a message that is folded away.
    heading: str | None
    label: str | None  # What a folded message is, if it is more than harness text.
    state: int  # It changes when what is drawn of the message does.
    branches: list[Branch]
    starts_own_history: bool


def turns(page: Page) -> Iterator[Turn]:
    """Yield each message of a page with what the template needs to draw it."""
    speaker = "assistant" if page.offset else None
    first_own = _first_after_inherited(page.messages)
    classifier = harness.Classifier(page.session, page.offset)
    for offset, message in enumerate(page.messages, page.offset):
        purpose = classifier.purpose(message)
        steps = [
            Step(number, block, with_citations(message, number), _gist(block, page), _is_target(page, message, block))
            for number, block in enumerate(message.blocks)
            if _is_shown(page, message, block)
        ]
        voice = _voice(message, purpose) if steps or _is_empty_prompt(message) else ""
        has_heading = voice == "prompt" or voice not in ("", speaker)
        yield Turn(
            message,
            offset,
            steps,
            voice,
            heading=_HEADINGS[purpose or message.author] if has_heading else None,
            label=_LABELS.get(purpose or ""),
            state=_state(page, steps),
            branches=[branch for branch in page.branches if branch.after == message.message_id],
            starts_own_history=message is first_own,
        )
        speaker = voice or speaker


def with_citations(message: TranscriptMessage, number: int) -> str:
    """Return the text of a block, with a link at the place of each of its citations."""
    text = message.blocks[number].text or ""
    listing = message.blocks[-1]
    if not _lists_markers(listing):
        return text
    markers = [marker for marker in citation_markers.listed_in(listing.text or "") if marker.block == number]
    pieces = []
    position = 0
    for marker in sorted(markers, key=lambda marker: marker.offset):
        site = _WEB_ADDRESS.match(marker.url)
        if site:
            url = quote(marker.url, safe="%/:?#=&+@,;~", errors="replace")
            pieces += [text[position : marker.offset], f' [{site["host"]}]({url} "{CITATION_TITLE}")']
            position = marker.offset
    return "".join(pieces) + text[position:]


def _lists_markers(block: TranscriptBlock) -> bool:
    return block.kind == "context" and block.name == citation_markers.LABEL


def _is_empty_prompt(message: TranscriptMessage) -> bool:
    return message.author == "human" and not message.blocks


def _state(page: Page, steps: list[Step]) -> int:
    facts: list[object] = []
    for step in steps:
        block = step.block
        child = page.subagents.get(block.child_session_id or "")
        facts += [len(step.text), step.gist, block.is_error, block.attachment_id]
        facts += [page.pairings.get(block.call_id or ""), child and child.message_count]
    return zlib.crc32(ascii(facts).encode())


def _first_after_inherited(messages: list[TranscriptMessage]) -> TranscriptMessage | None:
    for previous, message in pairwise(messages):
        if previous.inherited and not message.inherited:
            return message
    return None


def _voice(message: TranscriptMessage, purpose: harness.Purpose | None) -> str:
    """Say whose words a message is shown as.

    An approved plan or a subagent's task is a prompt, though no human wrote it.
    """
    if purpose in harness.TASKS:
        return "prompt"
    return {"human": "prompt", "assistant": "assistant"}.get(message.author, "")


def _is_shown(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    """Say whether a block gets its own line.

    A result does only if it cannot be shown inside its call.
    """
    if _lists_markers(block):
        return False
    if block.kind == "tool_result":
        pairing = page.pairings[block.call_id or ""]
        is_alone = not pairing.call_message_id or pairing.result_message_id != message.message_id
        return is_alone and bool(block.text or block.is_error)
    return block.kind in ("tool_call", "attachment") or bool(block.text and not block.text.isspace())


def _is_target(page: Page, message: TranscriptMessage, block: TranscriptBlock) -> bool:
    answer = page.pairings[block.call_id].result_message_id if block.call_id else None
    return page.target is not None and page.target in (message.message_id, answer)


def _gist(block: TranscriptBlock, page: Page) -> str:
    """Sum up a block in the one line that shows while it is folded."""
    text = _call_gist(block, page.session.cwd) if block.kind == "tool_call" else block.text or ""
    if block.kind == "tool_result":
        text = without_header(text) or "Nothing yet"
    text = text[: _GIST_LENGTH * 4]
    if block.kind == "thinking":
        text = text.replace("**", "")
    return " ".join(inert(text).split())[:_GIST_LENGTH]


def _call_gist(call: TranscriptBlock, cwd: str | None) -> str:
    script = call.command or (call.input if isinstance(call.input, str) else "")
    patched = _PATCHED_FILE.findall(script)
    if patched:
        files = ", ".join(_relative(path, cwd) for path in dict.fromkeys(patched))
        return files if call.name == "apply_patch" else f"apply_patch {files}"
    if call.command:
        return call.command.removeprefix(f"cd {cwd} && ")
    arguments = call.input if isinstance(call.input, dict) else {}
    if call.name == "write_stdin" and not arguments.get("chars"):
        return "Waits for more output"
    todos = [todo for name in TODO_FIELDS for todo in todos_in(arguments.get(name))]
    if todos:
        return _progress(todos)
    for name in _GIST_ARGUMENTS:
        value = arguments.get(name)
        if value and isinstance(value, str):
            return value
    return _relative(call.path, cwd) if call.path else " ".join(strings_in(call.input)[:8])


def _progress(todos: list[Todo]) -> str:
    done = sum(1 for todo in todos if todo.status == "completed")
    current = [todo.text for todo in todos if todo.status == "in_progress"]
    return " · ".join([f"{done} of {len(todos)} done", *current])


def _relative(path: str, cwd: str | None) -> str:
    if cwd and path.startswith((f"{cwd}/", f"{cwd}\\")):
        return path[len(cwd) + 1 :] or path
    return path
