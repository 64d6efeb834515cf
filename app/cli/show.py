"""The show command."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

import click

from ...archive.texts import is_approved_plan, strings_in
from .common import (
    command,
    dim,
    dotted,
    inert,
    json_option,
    local_time,
    one_line,
    open_archive,
    print_json,
    short_id,
)
from .sessions import marked_title

if TYPE_CHECKING:
    from ...schemas.results import Transcript, TranscriptBlock, TranscriptMessage

_SPEAKERS = {"human": ("You", "green"), "assistant": ("Assistant", "blue")}
_MESSAGES_AROUND = 11


@command()
@click.argument("session")
@click.option(
    "--full",
    is_flag=True,
    help="Print thinking, tool input and output, and injected text whole.",
)
@click.option(
    "--branches",
    is_flag=True,
    help="Include regenerated, edited-away and rewound messages.",
)
@click.option(
    "--around",
    metavar="MESSAGE",
    help="Show only the messages near this one, such as a search hit.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    help="Show at most this many messages (with --around, 11).",
)
@json_option
def show(
    session: str,
    full: bool,
    branches: bool,
    around: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Print a transcript as its user saw it, inherited history first."""
    if around and not limit:
        limit = _MESSAGES_AROUND
    archive = open_archive()
    transcript = archive.transcript(session, limit=limit, around=around, branches=branches)
    if as_json:
        print_json(transcript)
        return
    lines = list(_heading_lines(transcript))
    for note in archive.notes(transcript.session_id):
        lines.append(f"  [note {note.note_id}] {inert(note.text)}")
    lines += _message_lines(transcript, full, around)
    click.echo("\n".join(lines))


def _heading_lines(transcript: "Transcript") -> Iterator[str]:
    yield click.style(one_line(marked_title(transcript), 200), bold=True)
    about = [
        transcript.session_id,
        transcript.origin,
        transcript.cwd,
        local_time(transcript.started_at),
    ]
    if transcript.parent_session_id:
        about.append(f"{transcript.relation} of {short_id(transcript.parent_session_id)}")
    if len(transcript.messages) < transcript.total:
        first = transcript.offset + 1
        last = transcript.offset + len(transcript.messages)
        about.append(f"messages {first}-{last} of {transcript.total}")
    yield dim(inert(dotted(about)))


def _message_lines(transcript: "Transcript", full: bool, target: str | None) -> Iterator[str]:
    """Yield each message's blocks, under a heading wherever the speaker changes."""
    last_speaker = None
    for message in transcript.messages:
        remarks = _remarks(message)
        speaker = (message.author, remarks)
        is_new_speaker = speaker != last_speaker or message.author == "human"
        if message.author in _SPEAKERS and is_new_speaker:
            name, colour = _SPEAKERS[message.author]
            details = dotted([local_time(message.occurred_at), message.model, *remarks])
            yield f"\n{click.style(name, fg=colour, bold=True)}  {dim(inert(details))}"
            last_speaker = speaker
        is_target = bool(target and message.message_id.startswith(target))
        for block in message.blocks:
            text = _block_text(message, block, full or is_target)
            if text:
                yield text


def _remarks(message: "TranscriptMessage") -> list[str]:
    remarks = []
    if message.inherited:
        remarks.append("inherited")
    if not message.on_main_path:
        remarks.append("side branch")
    return remarks


def _block_text(message: "TranscriptMessage", block: "TranscriptBlock", full: bool) -> str | None:
    if block.kind == "tool_call":
        return _call_text(block, full)
    if block.kind == "tool_result" and not (full or block.is_error):
        return None
    text = inert(block.text or "").strip("\n")
    if block.kind == "text" and (message.author != "injected" or is_approved_plan(block.text)):
        return text
    heading = f"  [{one_line(_block_label(block), 140)}]"
    if full:
        return dim(f"{heading}\n{indent(text, '    ')}")
    return dim(f"{heading} {one_line(text, 100)}".rstrip())


def _block_label(block: "TranscriptBlock") -> str:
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


def _call_text(block: "TranscriptBlock", full: bool) -> str:
    tool = click.style(f"▸ {one_line(block.name, 60)}", fg="magenta")
    gist = block.command or block.path or " ".join(strings_in(block.input))
    line = f"  {tool} {one_line(gist, 100)}"
    if block.is_error:
        line += click.style(f"  ✗ {_failure(block)}", fg="red")
    if block.child_session_id:
        line += click.style(f"  → {short_id(block.child_session_id)}", fg="cyan")
    if full and block.input:
        fields = block.input if isinstance(block.input, dict) else {"input": block.input}
        details = "\n".join(inert(f"{name}: {value}") for name, value in fields.items())
        line += dim("\n" + indent(details, "    "))
    return line


def _failure(block: "TranscriptBlock") -> str:
    if block.refused:
        return "refused"
    return f"exit {block.exit_code}" if block.exit_code else "failed"
