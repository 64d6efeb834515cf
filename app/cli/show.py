"""The show command."""

import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from .common import command, dim, inert, json_option, local_time, open_archive, print_json
from .sessions import marked_title
from .wording import dotted, one_line, short_id

if TYPE_CHECKING:
    from ...schemas.results import SessionInfo
    from ..api import Archive

_MESSAGES_AROUND = 11


@command()
@click.argument("session")
@click.option("--outline", is_flag=True, help="Print a few lines for each turn.")
@click.option("--errors", is_flag=True, help="Print only the calls that failed, with their errors.")
@click.option("--full", is_flag=True, help="Print thinking, tool input and output, and injected text whole.")
@click.option("--branches", is_flag=True, help="Include regenerated, edited-away and rewound messages.")
@click.option("--around", metavar="MESSAGE", help="Show only the messages near this one, such as a search hit.")
@click.option("--limit", type=click.IntRange(1), help="Show at most this many messages (with --around, 11).")
@click.option("--no-pager", is_flag=True, help="Do not page long output in a terminal.")
@json_option
def show(
    session: str,
    outline: bool,
    errors: bool,
    full: bool,
    branches: bool,
    around: str | None,
    limit: int | None,
    no_pager: bool,
    as_json: bool,
) -> None:
    """Print a transcript as its user saw it, inherited history first."""
    # These load the result models, which --help should not wait for.
    from .show_overview import error_lines, outline_lines
    from .show_transcript import transcript_lines

    if outline and (errors or full or branches or around or limit):
        raise click.UsageError("--outline cannot be used with --errors, --full, --branches, --around or --limit.")
    if errors and (around or limit):
        raise click.UsageError("--errors covers the whole session. It takes no --around or --limit.")
    archive = open_archive()
    result: object
    info: SessionInfo
    window = None
    if outline:
        result = info = session_outline = archive.outline(session)
        lines = outline_lines(session_outline)
    elif errors:
        info = archive.session(session)
        result = failed = archive.errors(session, branches=branches)
        lines = error_lines(failed, full)
    else:
        if around and not limit:
            limit = _MESSAGES_AROUND
        result = info = transcript = archive.transcript(session, limit=limit, around=around, branches=branches)
        lines = transcript_lines(transcript, full, around)
        if len(transcript.messages) < transcript.total:
            last = transcript.offset + len(transcript.messages)
            window = f"messages {transcript.offset + 1}-{last} of {transcript.total}"
    if as_json:
        print_json(result)
    else:
        _print_lines([*_heading_lines(archive, info, window), *lines], no_pager)


def _heading_lines(archive: "Archive", session: "SessionInfo", window: str | None) -> list[str]:
    about = [session.session_id, session.origin, session.cwd, local_time(session.started_at)]
    if session.parent_session_id:
        about.append(f"{session.relation} of {short_id(session.parent_session_id)}")
    lines = [
        click.style(one_line(marked_title(session), 200), bold=True),
        dim(inert(dotted([*about, window]))),
    ]
    for note in archive.notes(session.session_id):
        lines.append(f"  [note {note.note_id}] {inert(note.text)}")
    return lines


def _print_lines(lines: Iterable[str], no_pager: bool) -> None:
    """Print through the user's pager, if the text is for a terminal and would not fit on it."""
    text = "\n".join(lines)
    is_long = text.count("\n") >= shutil.get_terminal_size().lines - 1
    if is_long and sys.stdout.isatty() and not no_pager:
        click.echo_via_pager(text)
    else:
        click.echo(text)
