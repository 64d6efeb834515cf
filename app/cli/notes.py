"""The note command."""

import sys
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING

import click

from ...archive.annotations.checks import LONGEST_TEXT
from .common import command, dim, inert, json_option, local_time, open_archive, print_json, warn
from .wording import dotted, short_id

if TYPE_CHECKING:
    from ...schemas.annotations import Note


@command()
@click.argument("words", nargs=-1, metavar="[SESSION] [TEXT]...")
@click.option(
    "--message",
    metavar="MESSAGE",
    help="The message of the session that the note is about.",
)
@click.option("--edit", metavar="NOTE", help="Replace this note's text. Give TEXT alone.")
@click.option("--remove", metavar="NOTE", help="Delete this note.")
@json_option
def note(
    words: tuple[str, ...],
    message: str | None,
    edit: str | None,
    remove: str | None,
    as_json: bool,
) -> None:
    """Write a note on a session. Search finds it at once.

    A TEXT of - is read from standard input. With no text, list the session's notes; with no
    session, list all.
    """
    archive = open_archive()
    if remove is not None and (words or edit is not None):
        raise click.UsageError("--remove takes a note's id and nothing else.")
    if message is not None and (len(words) < 2 or edit is not None):
        raise click.UsageError("--message goes with a new note: give SESSION and TEXT.")
    result: Note | list[Note]
    if remove is not None:
        result = archive.remove_note(remove)
        warn("Deleted this note:")
    elif edit is not None:
        result = archive.edit_note(edit, _text_of(words))
    elif len(words) > 1:
        session, *text = words
        result = archive.note(session, _text_of(text), message=message)
    else:
        result = archive.notes(*words)
    if as_json:
        print_json(result)
        return
    notes = result if isinstance(result, list) else [result]
    if not notes:
        warn("No notes.")
    for found in notes:
        _print_note(found)


def _text_of(words: Sequence[str]) -> str:
    """Join the words, or read standard input if they are just a dash."""
    if list(words) != ["-"]:
        return " ".join(words)
    # A character has four bytes at most, so anything longer is past the limit.
    data = sys.stdin.buffer.read(4 * LONGEST_TEXT + 8)
    return data.decode("utf-8-sig", "surrogateescape")  # The archive refuses bad bytes later.


def _print_note(found: "Note") -> None:
    about = [f"session {short_id(found.session_id)}", local_time(found.created_at)]
    if found.message_id:
        about.append(f"message {short_id(found.message_id)}")
    if found.written_by != "user":
        about.append(f"by {found.written_by}")
    name = click.style(short_id(found.note_id), fg="cyan")
    click.echo(f"{name}  {dim(inert(dotted(about)))}")
    click.echo(indent(inert(found.text), "  "))
