"""What of a session goes into an export, a window at a time, and what is left out."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ...schemas.results import SessionInfo, TranscriptBlock, TranscriptMessage
from ..sources import citation_markers
from ..store.generations import Connection
from ..transcripts import harness
from ..transcripts.calls import failure_label
from ..transcripts.outline import outline
from ..transcripts.reader import Reader
from ..transcripts.sessions import session_info
from ..transcripts.turns import subagents_of

WINDOW = 2000
# What can be left out, by the name of the choice that brings it in: one of it, and several.
_NOUNS = {
    "tools": ("tool call with its output", "tool calls with their output"),
    "thinking": ("thinking block", "thinking blocks"),
    "injected": ("piece of harness text", "pieces of harness text"),
    "branches": ("message on a side branch", "messages on side branches"),
    "subagents": ("subagent session", "subagent sessions"),
}
_SPEAKERS = {"human": "You", "injected": "Injected"}


@dataclass(frozen=True)
class Choices:
    """What is wanted besides prompts and answers."""

    thinking: bool = False
    tools: bool = False
    injected: bool = False
    branches: bool = False


class Selection(NamedTuple):
    session: SessionInfo
    messages: Iterator[TranscriptMessage]
    left_out: dict[str, int]


class Heading(NamedTuple):
    speaker: str
    details: str


def select(
    open_index: Callable[[], AbstractContextManager[Connection]],
    session: int,
    choices: Choices,
    mask: Callable[[Any], Any],
    exported: Container[int],
) -> Selection:
    """Choose a session's messages. `exported` holds every session of the export."""
    with open_index() as db:
        info = session_info(db, session)
        shape = outline(db, session)
        subagents = subagents_of(db, session)
    path = shape.order if choices.branches else shape.of(None)

    @lru_cache(1)  # Most sessions are one window, and so are read once for both the count and the export.
    def window(offset: int) -> list[TranscriptMessage]:
        with open_index() as db:  # No snapshot stays open while the caller writes.
            return Reader(db, session, info.origin).messages(path[offset : offset + WINDOW], shape.branch_of)

    def read() -> Iterator[TranscriptMessage]:
        for offset in range(0, len(path), WINDOW):
            yield from window(offset)

    counts = _count_left_out(info, read(), choices)
    counts["branches"] = len(shape.order) - len(path)
    counts["subagents"] = sum(1 for subagent in subagents if subagent not in exported)
    left_out = {name: counts[name] for name in _NOUNS if counts[name]}
    return Selection(mask(info), map(mask, _chosen(info, read(), choices)), left_out)


def _with_parts(
    session: SessionInfo, messages: Iterable[TranscriptMessage]
) -> Iterator[tuple[TranscriptMessage, list[tuple[TranscriptBlock, str | None]]]]:
    """Pair each block that holds something with the choice that it needs. None means that it is always exported."""
    classifier = harness.Classifier(session)
    for message in messages:
        # The answers to a plan or a subagent's task make no sense without it.
        is_harness = classifier.purpose(message) not in (None, *harness.TASKS)
        blocks = [block for block in message.blocks if not _is_blank(block)]
        yield message, [(block, _choice_needed(block, message, is_harness)) for block in blocks]


def _is_blank(block: TranscriptBlock) -> bool:
    if block.kind == "context":  # Masking moves the text, and the places of the markers would be wrong.
        return block.name == citation_markers.LABEL
    return block.kind in ("text", "thinking") and not (block.text or "").strip()


def _choice_needed(block: TranscriptBlock, message: TranscriptMessage, is_harness: bool) -> str | None:
    if block.kind in ("tool_call", "tool_result") or message.author == "tool":
        return "tools"
    if block.kind == "thinking":
        return "thinking"
    return "injected" if is_harness or block.kind == "context" else None


def _count_left_out(session: SessionInfo, messages: Iterable[TranscriptMessage], choices: Choices) -> Counter[str]:
    counts: Counter[str] = Counter()
    if choices.thinking and choices.tools and choices.injected:
        return counts
    results = 0
    for _, parts in _with_parts(session, messages):
        for block, choice in parts:
            if choice is None or getattr(choices, choice):
                continue
            if choice == "tools" and block.kind != "tool_call":
                results += 1
            else:
                counts[choice] += 1
    counts["tools"] = counts["tools"] or results  # Some sources keep a tool's output but not its call.
    return counts


def _chosen(
    session: SessionInfo, messages: Iterable[TranscriptMessage], choices: Choices
) -> Iterator[TranscriptMessage]:
    for message, parts in _with_parts(session, messages):
        blocks = [block for block, choice in parts if choice is None or getattr(choices, choice)]
        if blocks:
            has_text = any(block.kind == "text" for block in blocks)
            yield message.model_copy(update={"blocks": blocks, "text": message.text if has_text else ""})


def left_out_sentence(left_out: dict[str, int]) -> str:
    """Say what an export does not hold. Return "" if it is whole."""
    amounts = []
    for name, count in left_out.items():
        singular, plural = _NOUNS[name]
        amounts.append(f"{count:,} {singular if count == 1 else plural}")
    return f"Left out of this export: {', '.join(amounts)}." if amounts else ""


def with_headings(messages: Iterator[TranscriptMessage]) -> Iterator[tuple[Heading | None, TranscriptMessage]]:
    """Pair each message with a heading, where the speaker or the branch changes."""
    last_turn = None
    for message in messages:
        speaker = _SPEAKERS.get(message.author, "Assistant")
        turn = (speaker, message.on_main_path)
        starts_turn = turn != last_turn or message.author == "human"
        yield (Heading(speaker, _details(message)) if starts_turn else None), message
        last_turn = turn


def _details(message: TranscriptMessage) -> str:
    when = f"{message.occurred_at:%Y-%m-%d %H:%M} UTC" if message.occurred_at else ""
    branch = "" if message.on_main_path else "side branch"
    return " · ".join(filter(None, [when, message.model, branch]))


def session_details(session: SessionInfo) -> str:
    started = f"{session.started_at:%Y-%m-%d}" if session.started_at else ""
    parts = [session.origin, session.project, session.branch, started, session.session_id]
    return " · ".join(filter(None, parts))


def outcome(call: TranscriptBlock) -> str:
    """Say how a call failed, and which subagent it started."""
    parts = []
    if call.is_error:
        parts.append(failure_label(call.refused, call.exit_code))
    if call.child_session_id:
        parts.append(f"subagent {call.child_session_id}")
    return ", ".join(parts)


def label(block: TranscriptBlock) -> str:
    """Name a block that is neither prose nor a tool call."""
    if block.kind == "attachment":
        return f"Attachment: {block.name or block.media_type or 'unnamed'}"
    if block.kind == "thinking":
        return "Thinking"
    if block.kind == "tool_result":
        return "Error" if block.is_error else "Output"
    return block.name or "Context"
