"""The answers of read_session: an outline, a page of messages, or a window around one."""

from collections.abc import Iterator
from typing import Any

from ...archive.export.selection import Choices
from ...archive.export.writer import json_line
from ...archive.transcripts import harness
from ...archive.transcripts.calls import error_text, key_lines, shortened
from ...schemas.results import Transcript, TranscriptBlock, TranscriptMessage
from ...schemas.transcripts import TurnOutline
from ..api import Archive
from .answers import Answers, json_size, pick

PAGE_LENGTH = 20
_MOST_AROUND = 21
_MESSAGE_BYTES = 4000
_TARGET_BYTES = 7000
_WINDOW_BYTES = 18_000  # Shared by the messages around a target.
_PAGE_BYTES = 26_000
_OUTLINE_BYTES = 12_000
_OUTLINE_CHARACTERS = 5000  # Shared by the prompts and answers of an outline.
_NARROWEST = 70
_WIDEST = 300
_MOST_NAMED = 3
_READ_AHEAD = 5  # Most messages are left out, so a page is chosen from this many times its length.
_ABOUT = {"session_id", "title", "origin", "project", "total", "offset"}


def outline_page(archive: Archive, session: str, from_turn: int) -> str:
    """Return the outline. At its start it comes with the opening prompt, or all of a short session."""
    turns = archive.outline(session, width=_WIDEST, mask=True).turns
    width = min(max(_OUTLINE_CHARACTERS // (2 * len(turns) or 1), _NARROWEST), _WIDEST)
    transcript = archive.transcript(session, limit=PAGE_LENGTH * _READ_AHEAD)
    answers = Answers(archive.masker())
    shown = []
    room = _OUTLINE_BYTES
    next_turn = None
    for turn in turns[from_turn - 1 :]:
        entry = answers.one(_turn(turn, width), _MESSAGE_BYTES)
        room -= json_size(entry)
        if room < 0:
            next_turn = turn.number
            break
        shown.append(entry)
    outline = {"turns": len(turns), "outline": shown, "next_turn": next_turn}
    if from_turn > 1:
        return json_line({"session_id": transcript.session_id} | outline)
    limit = PAGE_LENGTH if transcript.total <= PAGE_LENGTH else 1
    page = _page(transcript, answers, Choices(), limit, _PAGE_BYTES - _OUTLINE_BYTES)
    return json_line(_about(transcript, answers) | outline | page)


def _turn(turn: TurnOutline, width: int) -> dict[str, Any]:
    details = {
        "kind": turn.kind if turn.kind != "prompt" else None,
        "prompt": shortened(turn.prompt or "", width),
        "calls": sum(turn.tools.values()),
        "failed": turn.failed,
        "files": turn.files[:_MOST_NAMED],
        "more_files": len(turn.files[_MOST_NAMED:]),
        "subagents": turn.subagents,
        "compactions": turn.compactions,
        "interrupted": turn.interrupted,
        "answer": shortened(turn.answer or "", width),
    }
    return {"turn": turn.number, "offset": turn.offset} | {name: value for name, value in details.items() if value}


def message_page(archive: Archive, session: str, wanted: Choices, offset: int, limit: int) -> str:
    transcript = archive.transcript(session, offset=offset, limit=limit * _READ_AHEAD, branches=wanted.branches)
    answers = Answers(archive.masker())
    return json_line(_about(transcript, answers) | _page(transcript, answers, wanted, limit, _PAGE_BYTES))


def window(archive: Archive, session: str, wanted: Choices, around: str, limit: int) -> str:
    """Return the messages around one. All of them fit, or the page could end before that one."""
    limit = min(limit, _MOST_AROUND)
    transcript = archive.transcript(session, limit=limit, around=around, branches=wanted.branches)
    answers = Answers(archive.masker())
    target = around.strip().lower()
    messages = []
    for _, message in _shown(transcript, answers, wanted, target):
        is_target = message["message_id"].startswith(target)
        messages.append(answers.one(message, _TARGET_BYTES if is_target else _WINDOW_BYTES // limit))
    page = {"messages": messages, "next_offset": _offset_after(transcript)}
    return json_line(_about(transcript, answers) | page)


def _about(transcript: Transcript, answers: Answers) -> dict[str, Any]:
    return {name: answers.one(value, 1000) for name, value in pick(transcript, _ABOUT).items()}


def _offset_after(transcript: Transcript) -> int | None:
    end = transcript.offset + len(transcript.messages)
    return end if end < transcript.total else None


def _page(transcript: Transcript, answers: Answers, wanted: Choices, limit: int, room: int) -> dict[str, Any]:
    """Take messages until the page is full. Offsets count every message, shown or not."""
    messages: list[Any] = []
    for offset, message in _shown(transcript, answers, wanted):
        entry = answers.one(message, _MESSAGE_BYTES)
        room -= json_size(entry) + len(",")
        if len(messages) == limit or room < 0:
            return {"messages": messages, "next_offset": offset}
        messages.append(entry)
    return {"messages": messages, "next_offset": _offset_after(transcript)}


def _shown(
    transcript: Transcript, answers: Answers, wanted: Choices, target: str | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each message that has something to show, with its offset. `target` is shown whole."""
    classifier = harness.Classifier(transcript, transcript.offset)
    for offset, message in enumerate(transcript.messages, transcript.offset):
        purpose = classifier.purpose(message)
        is_target = bool(target and message.message_id.startswith(target))
        asked = Choices(tools=True, thinking=True, injected=True) if is_target else wanted
        blocks = [_block(block, message, purpose, asked, answers) for block in message.blocks]
        if is_target or any(blocks):
            shown = pick(message, {"message_id", "author", "occurred_at"})
            if not message.on_main_path:
                shown["side_branch"] = True
            yield offset, shown | {"blocks": [block for block in blocks if block]}


def _block(
    block: TranscriptBlock,
    message: TranscriptMessage,
    purpose: harness.Purpose | None,
    wanted: Choices,
    answers: Answers,
) -> dict[str, Any] | None:
    """Return what to show of a block, or None to leave it out."""
    names = {"kind", "name", "child_session_id"}
    if block.is_error:
        names |= {"is_error", "exit_code", "refused"}
    whole = pick(block, names | {"text", "input"})
    if block.kind == "tool_call":
        return whole if wanted.tools else pick(block, names | {"command", "path"})
    if block.kind == "tool_result" and block.is_error and not wanted.tools:
        error = answers.masker.text(error_text(block.text))  # Masked while it is still whole.
        return pick(block, names) | {"text": "\n".join(shortened(line, 200) for line in key_lines(error, 3))}
    if block.kind == "tool_result" or message.author == "tool":
        return whole if wanted.tools else None
    if block.kind == "thinking":
        return whole if wanted.thinking else None
    if block.kind == "attachment":
        return whole if wanted.tools else pick(block, names)
    if wanted.injected:
        return whole
    if purpose in ("compaction", "interruption"):
        return {"kind": purpose}
    return None if purpose == "harness" or block.kind == "context" else whole
