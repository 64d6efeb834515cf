"""Commands for what you add to a session."""

import sys
from textwrap import indent
from typing import TYPE_CHECKING

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import command, dim, inert, json_option, local_time, open_archive, print_json, print_table, warn

if TYPE_CHECKING:
    from ...schemas.annotations import Annotations, Note


def _print_marks(marks: "Annotations", as_json: bool) -> None:
    if as_json:
        print_json(marks)
        return
    click.echo(click.style(marks.session_id[:SHORT_ID_LENGTH], fg="cyan") + "  starred" * marks.starred)
    lines = {
        "title": marks.title,
        "tags": ", ".join(marks.tags) or "(none)",
        "suggested": ", ".join(marks.suggested_tags),
        "rejected": ", ".join(marks.rejected_tags),
        "summary": marks.summary,
        "notes": len(marks.notes),
    }
    for name, value in lines.items():
        if value:
            click.echo(f"  {dim(f'{name:<10}')}{indent(inert(value), ' ' * 12).lstrip()}")


@command()
@click.argument("session", required=False)
@click.argument("tags", nargs=-1)
@click.option("--remove", is_flag=True, help="Take these tags away.")
@json_option
def tag(session: str | None, tags: tuple[str, ...], remove: bool, as_json: bool) -> None:
    """Tag a session. With no tags, show its tags; with no session, list all of yours."""
    archive = open_archive()
    if remove and not tags:
        raise click.UsageError("Name a session and the tags to take away.")
    if session is not None:
        _print_marks((archive.untag if remove else archive.tag)(session, *tags), as_json)
    elif as_json:
        print_json(archive.tags())
    else:
        print_table(("tag", "sessions"), ((found.tag, found.sessions) for found in archive.tags()), widest=100)


def _text_of(words: tuple[str, ...]) -> str:
    from ...archive.annotations.checks import LONGEST_TEXT

    if words != ("-",):
        return " ".join(words)
    # A character has four bytes at most, so more than this is past the limit. Bad bytes are refused later.
    return sys.stdin.buffer.read(4 * LONGEST_TEXT + 8).decode("utf-8-sig", "surrogateescape")


def _print_note(found: "Note") -> None:
    about = [f"session {found.session_id[:SHORT_ID_LENGTH]}", local_time(found.created_at)]
    about += [f"message {found.message_id[:SHORT_ID_LENGTH]}"] if found.message_id else []
    about += [f"by {found.written_by}"] * (found.written_by != "user")
    click.echo(f"{click.style(found.note_id[:SHORT_ID_LENGTH], fg='cyan')}  {dim(inert(' · '.join(about)))}")
    click.echo(indent(inert(found.text), "  "))


@command()
@click.argument("words", nargs=-1, metavar="[SESSION] [TEXT]...")
@click.option("--message", metavar="MESSAGE", help="The message of the session that the note is about.")
@click.option("--edit", metavar="NOTE", help="Replace this note's text. Give TEXT alone.")
@click.option("--remove", metavar="NOTE", help="Delete this note.")
@json_option
def note(words: tuple[str, ...], message: str | None, edit: str | None, remove: str | None, as_json: bool) -> None:
    """Write a note on a session. Search finds it at once.

    A TEXT of - is read from standard input. With no text, list the session's notes; with no session, list all.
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
        result = archive.note(words[0], _text_of(words[1:]), message=message)
    else:
        result = archive.notes(*words)
    if as_json:
        print_json(result)
    elif not result:
        warn("No notes.")
    else:
        for found in result if isinstance(result, list) else [result]:
            _print_note(found)


@command()
@click.argument("session")
@click.option("--remove", is_flag=True, help="Take the star away.")
@json_option
def star(session: str, remove: bool, as_json: bool) -> None:
    """Star a session. `list --starred` lists those that you have."""
    _print_marks(open_archive().star(session, not remove), as_json)


@command()
@click.argument("session")
@click.argument("title", nargs=-1)
@click.option("--reset", is_flag=True, help="Go back to the original title.")
@json_option
def rename(session: str, title: tuple[str, ...], reset: bool, as_json: bool) -> None:
    """Give a session your own title."""
    if reset == bool(title):
        raise click.UsageError("Give either a title or --reset.")
    _print_marks(open_archive().rename(session, None if reset else " ".join(title)), as_json)


@command()
@click.argument("session")
@click.option("--accept", metavar="TAG", multiple=True, help="Make a suggested tag one of yours.")
@click.option("--reject", metavar="TAG", multiple=True, help="Never suggest this tag for the session again.")
@click.option("--summary", metavar="TEXT", help="Replace the extracted summary.")
@click.option("--reset", is_flag=True, help="Drop your earlier corrections.")
@json_option
def correct(
    session: str, accept: tuple[str, ...], reject: tuple[str, ...], summary: str | None, reset: bool, as_json: bool
) -> None:
    """Correct a session's suggested tags or its summary. With no option, show the suggestions."""
    _print_marks(open_archive().correct(session, accept=accept, reject=reject, summary=summary, reset=reset), as_json)


@command()
@click.argument("target", metavar="MESSAGE|CITATION")
@click.option("--block", type=click.IntRange(0), help="Print only the citation of this block. The first is 0.")
@json_option
def cite(target: str, block: int | None, as_json: bool) -> None:
    """Give a lasting citation for each block of a message, or print the block that a citation names."""
    archive = open_archive()
    if ":" in target:
        if block is not None:
            raise click.UsageError("A citation already names its block.")
        cited = archive.resolve_citation(target)
        about = [f"session {cited.session_id[:SHORT_ID_LENGTH]}", f"message {cited.message_id[:SHORT_ID_LENGTH]}"]
        about += [local_time(cited.occurred_at), cited.author, cited.kind, "since changed" * cited.superseded]
        shown = f"{dim(' · '.join(filter(None, about)))}\n{inert(cited.text)}"
    elif block is not None:
        cited = archive.cite(target, block)
        shown = cited.citation
    else:
        found = archive.citations(target)
        if as_json:
            print_json(found)
        else:
            print_table(
                ("block", "citation", "kind", "text"), ((c.block, c.citation, c.kind, c.text) for c in found), 60
            )
        return
    if as_json:
        print_json(cited)
    else:
        click.echo(shown)
