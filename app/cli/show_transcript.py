"""A transcript as `show` prints it."""

from collections.abc import Iterator
from itertools import groupby
from textwrap import indent

import click

from ...archive.transcripts import harness
from ...archive.transcripts.calls import error_text, failure_label, gist, key_lines
from ...schemas.results import Transcript, TranscriptBlock, TranscriptMessage
from .common import counted, dim, inert, local_time
from .wording import dotted, one_line, short_id

_SPEAKERS = {
    "human": ("You", "green"),
    "assistant": ("Assistant", "blue"),
    "plan": ("Approved plan", "green"),
    "task": ("Task", "green"),
    "document": ("Document", "green"),
}
_MARKERS = {"compaction": "  [conversation compacted]", "interruption": "  [interrupted]"}
_ERROR_LINES = 2


def transcript_lines(transcript: Transcript, full: bool, target: str | None) -> Iterator[str]:
    """Yield the text to print. The message `target` is printed whole, as all are with `full`."""
    printer = _Printer(transcript, full, target)
    for line, run in groupby(printer.lines()):
        count = len(list(run))
        if count > 1 and isinstance(line, _CallLine):
            yield line + dim(f"  ({count} calls that start alike)")
        else:
            yield from [line] * count
    if printer.folded:
        yield dim(f"\nFolded away: {counted(printer.folded, 'piece')} of harness text. --full prints everything.")


class _CallLine(str):
    """The one line for a call that did not fail. A run of equal ones is printed once."""


class _Printer:
    def __init__(self, transcript: Transcript, full: bool, target: str | None) -> None:
        self.folded = 0
        self._transcript = transcript
        self._full = full
        self._target = target.strip().lower() if target else None
        blocks = [(message, block) for message in transcript.messages for block in message.blocks]
        self._calls = {block.call_id for _, block in blocks if block.kind == "tool_call"}
        # Calls may run side by side, so a result need not follow its call. It is printed there all the same.
        self._results: dict[str | None, list[tuple[TranscriptMessage, TranscriptBlock]]] = {}
        for message, block in blocks:
            if block.kind == "tool_result":
                self._results.setdefault(block.call_id, []).append((message, block))

    def lines(self) -> Iterator[str]:
        """Yield each message's blocks, under a heading wherever the speaker changes."""
        classifier = harness.Classifier(self._transcript, self._transcript.offset)
        last_speaker = None
        for message in self._transcript.messages:
            purpose = classifier.purpose(message)
            author = purpose or message.author
            remarks = _remarks(message)
            if author in _SPEAKERS and (author != "assistant" or (author, remarks) != last_speaker):
                name, colour = _SPEAKERS[author]
                details = dotted([local_time(message.occurred_at), message.model, *remarks])
                yield f"\n{click.style(name, fg=colour, bold=True)}  {dim(inert(details))}"
                last_speaker = (author, remarks)
            if purpose in _MARKERS and not self._is_whole(message):
                yield dim(_MARKERS[purpose])
                continue
            for block in message.blocks:
                yield from self._block_lines(message, block, purpose)

    def _is_whole(self, message: TranscriptMessage) -> bool:
        return self._full or bool(self._target and message.message_id.startswith(self._target))

    def _block_lines(
        self, message: TranscriptMessage, block: TranscriptBlock, purpose: harness.Purpose | None
    ) -> Iterator[str]:
        is_whole = self._is_whole(message)
        is_harness = purpose == "harness" or (block.kind == "context" and message.author != "assistant")
        if block.kind == "tool_call":
            yield _call_line(block, self._transcript.cwd, is_whole)
            for holder, result in self._results.get(block.call_id, []):
                yield from _result_lines(result, is_whole or self._is_whole(holder))
        elif block.kind == "tool_result":
            if block.call_id not in self._calls:
                yield from _result_lines(block, is_whole)
        elif block.kind == "text" and purpose in (None, *harness.TASKS):
            text = block.text or ""
            if purpose == "plan" and not is_whole:
                text = harness.plan_in(text) or text
            if text.strip("\n"):
                yield inert(text).strip("\n")
        elif is_harness and not is_whole and block.kind != "attachment":
            self.folded += 1
        else:
            yield _labelled(block, is_whole)


def _remarks(message: TranscriptMessage) -> list[str]:
    remarks = []
    if message.inherited:
        remarks.append("inherited")
    if not message.on_main_path:
        remarks.append("side branch")
    return remarks


def _result_lines(result: TranscriptBlock, is_whole: bool) -> Iterator[str]:
    if is_whole:
        yield _labelled(result, is_whole)
    elif result.is_error and not result.refused:
        for line in key_lines(error_text(result.text), _ERROR_LINES):
            yield click.style(f"      {one_line(line, 160)}", fg="red")


def _labelled(block: TranscriptBlock, is_whole: bool) -> str:
    text = inert(block.text or "").strip("\n")
    heading = f"  [{one_line(_label(block), 140)}]"
    if is_whole:
        return dim(f"{heading}\n{indent(text, '    ')}")
    return dim(f"{heading} {one_line(text, 100)}".rstrip())


def _label(block: TranscriptBlock) -> str:
    if block.kind == "attachment":
        words = ["attachment", block.name or block.media_type, block.attachment_id]
        if not (block.attachment_id or block.text):
            words.append("(not in the source)")
        return " ".join(word for word in words if word)
    if block.kind == "tool_result":
        return "error" if block.is_error else "output"
    if block.name:
        return block.name
    return "injected" if block.kind == "text" else block.kind


def _call_line(call: TranscriptBlock, cwd: str | None, is_whole: bool) -> str:
    tool = click.style(f"▸ {one_line(call.name, 60)}", fg="magenta")
    line = f"  {tool} {one_line(gist(call, cwd), 100)}"
    if call.is_error:
        line += click.style(f"  ✗ {failure_label(call.refused, call.exit_code)}", fg="red")
    if call.child_session_id:
        line += click.style(f"  → {short_id(call.child_session_id)}", fg="cyan")
    if is_whole and call.input:
        fields = call.input if isinstance(call.input, dict) else {"input": call.input}
        details = "\n".join(inert(f"{name}: {value}") for name, value in fields.items())
        return line + dim("\n" + indent(details, "    "))
    return line if call.is_error else _CallLine(line)
