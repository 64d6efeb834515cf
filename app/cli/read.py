"""Commands that list and read sessions."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import (
    byte_size,
    command,
    dim,
    filter_options,
    inert,
    json_option,
    local_time,
    one_line,
    open_archive,
    print_json,
    print_table,
    warn,
    warn_of_nothing,
    write_bytes,
)

if TYPE_CHECKING:
    from ...schemas.results import SessionInfo, Transcript, TranscriptBlock, TranscriptMessage

_SPEAKERS = {"human": ("You", "green"), "assistant": ("Assistant", "blue")}


@command("list")
@click.option("--limit", type=click.IntRange(1, 10_000_000), default=30, show_default=True)
@click.option("--subagents", is_flag=True, help="List subagents too.")
@filter_options
@json_option
def list_sessions(limit: int, subagents: bool, as_json: bool, **filters: Any) -> None:
    """List sessions, the most recent first."""
    found = open_archive().sessions(limit=limit + 1, subagents=subagents, **filters)
    sessions = found[:limit]
    if as_json:
        print_json(sessions)
        return
    if not sessions:
        warn_of_nothing("No sessions.", filters)
        return
    rows = (
        (s.session_id[:SHORT_ID_LENGTH], local_time(s.ended_at), s.origin, s.project, s.message_count, _marked(s))
        for s in sessions
    )
    print_table(("session", "last active", "origin", "project", "messages", "title"), rows, widest=60)
    if found[limit:]:
        warn("There are more. Raise --limit to see them.")


def _marked(session: "SessionInfo") -> str:
    return " ".join(["★"] * session.starred + [session.title or "(untitled)", *(f"#{tag}" for tag in session.tags)])


@command()
@click.argument("session")
@click.option("--full", is_flag=True, help="Print thinking, tool input and output, and injected text whole.")
@click.option("--branches", is_flag=True, help="Include regenerated, edited-away and rewound messages.")
@click.option("--around", metavar="MESSAGE", help="Show only the messages near this one, such as a search hit.")
@click.option("--limit", type=click.IntRange(1), help="Show at most this many messages (with --around, 11).")
@json_option
def show(session: str, full: bool, branches: bool, around: str | None, limit: int | None, as_json: bool) -> None:
    """Print a transcript as its user saw it, inherited history first."""
    limit = limit or (11 if around else None)
    archive = open_archive()
    transcript = archive.transcript(session, limit=limit, around=around, branches=branches)
    if as_json:
        print_json(transcript)
    else:
        notes = [f"  [note {note.note_id}] {inert(note.text)}" for note in archive.notes(transcript.session_id)]
        click.echo("\n".join([*_heading(transcript), *notes, *_lines(transcript, full, around)]))


def _heading(t: "Transcript") -> Iterator[str]:
    yield click.style(one_line(_marked(t), 200), bold=True)
    parent = t.parent_session_id and f"{t.relation} of {t.parent_session_id[:SHORT_ID_LENGTH]}"
    window = len(t.messages) < t.total and f"messages {t.offset + 1}-{t.offset + len(t.messages)} of {t.total}"
    about = (t.session_id, t.origin, t.cwd, local_time(t.started_at), parent, window)
    yield dim(inert(" · ".join(part for part in about if part)))


def _lines(transcript: "Transcript", full: bool, target: str | None) -> Iterator[str]:
    last_heading = None
    for message in transcript.messages:
        name, colour = _SPEAKERS.get(message.author, (None, None))
        notes = ["inherited"] * message.inherited + ["side branch"] * (not message.on_main_path)
        if name and ((name, notes) != last_heading or message.author == "human"):
            details = " · ".join(filter(None, [local_time(message.occurred_at), message.model, *notes]))
            yield f"\n{click.style(name, fg=colour, bold=True)}  {dim(inert(details))}"
            last_heading = (name, notes)
        whole = full or bool(target and message.message_id.startswith(target))
        yield from filter(None, (_block(message, block, whole) for block in message.blocks))


def _block(message: "TranscriptMessage", block: "TranscriptBlock", full: bool) -> str | None:
    text = inert(block.text or "").strip("\n")
    if block.kind == "text" and message.author != "injected":
        return text
    if block.kind == "tool_call":
        return _call(block, full)
    if block.kind == "attachment":
        missing = "" if block.attachment_id or block.text else " (not in the source)"
        label = " ".join(filter(None, ["attachment", block.name or block.media_type, block.attachment_id])) + missing
    elif block.kind == "tool_result":
        if not (full or block.is_error):
            return None
        label = "error" if block.is_error else "output"
    else:
        label = block.name or ("injected" if block.kind == "text" else block.kind)
    heading = f"  [{one_line(label, 140)}]"
    return dim(f"{heading}\n{indent(text, '    ')}" if full else f"{heading} {one_line(text, 100)}".rstrip())


def _call(block: "TranscriptBlock", full: bool) -> str:
    from ...archive.texts import strings_in

    failure = "refused" if block.refused else f"exit {block.exit_code}" if block.exit_code else "failed"
    gist = block.command or block.path or " ".join(strings_in(block.input))
    line = f"  {click.style('▸ ' + one_line(block.name, 60), fg='magenta')} {one_line(gist, 100)}"
    if block.is_error:
        line += click.style(f"  ✗ {failure}", fg="red")
    if block.child_session_id:
        line += click.style(f"  → {block.child_session_id[:SHORT_ID_LENGTH]}", fg="cyan")
    if full and block.input:
        fields = block.input.items() if isinstance(block.input, dict) else [("input", block.input)]
        line += dim("".join(f"\n{indent(inert(f'{name}: {value}'), '    ')}" for name, value in fields))
    return line


@command()
@click.argument("session")
@click.option("--version", type=int, help="An earlier version's number. The oldest is 1.")
@click.option("--versions", "list_versions", is_flag=True, help="List the versions instead.")
def raw(session: str, version: int | None, list_versions: bool) -> None:
    """Write a session's source file to standard output, byte for byte."""
    if list_versions:
        rows = (
            (v.number, local_time(v.acquired_at), byte_size(v.size), v.path)
            for v in open_archive().raw_versions(session)
        )
        print_table(("version", "acquired", "size", "path"), rows, widest=400)
    else:
        write_bytes(open_archive().raw(session, version))


@command()
@click.argument("attachment_id", metavar="ID")
def attachment(attachment_id: str) -> None:
    """Write an attachment that `show` names to standard output."""
    write_bytes([open_archive().attachment(attachment_id).data])
