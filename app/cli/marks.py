"""Commands that mark a session: tag, star, rename and correct."""

from textwrap import indent
from typing import TYPE_CHECKING

import click

from .common import command, dim, inert, json_option, open_archive, print_items, print_json
from .wording import short_id

if TYPE_CHECKING:
    from ...schemas.annotations import Annotations


def _print_marks(marks: "Annotations", as_json: bool) -> None:
    if as_json:
        print_json(marks)
        return
    heading = click.style(short_id(marks.session_id), fg="cyan")
    click.echo(f"{heading}  starred" if marks.starred else heading)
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
            text = indent(inert(value), " " * 12).lstrip()
            click.echo(f"  {dim(name.ljust(10))}{text}")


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
    if session is None:
        print_items(
            archive.tags(),
            as_json,
            {"tag": lambda count: count.tag, "sessions": lambda count: count.sessions},
        )
    elif remove:
        _print_marks(archive.untag(session, *tags), as_json)
    else:
        _print_marks(archive.tag(session, *tags), as_json)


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
    new_title = None if reset else " ".join(title)
    _print_marks(open_archive().rename(session, new_title), as_json)


@command()
@click.argument("session")
@click.option("--accept", metavar="TAG", multiple=True, help="Make a suggested tag one of yours.")
@click.option(
    "--reject",
    metavar="TAG",
    multiple=True,
    help="Never suggest this tag for the session again.",
)
@click.option("--summary", metavar="TEXT", help="Replace the extracted summary.")
@click.option("--reset", is_flag=True, help="Drop your earlier corrections.")
@json_option
def correct(
    session: str,
    accept: tuple[str, ...],
    reject: tuple[str, ...],
    summary: str | None,
    reset: bool,
    as_json: bool,
) -> None:
    """Correct a session's suggested tags or its summary. With no option, show the suggestions."""
    archive = open_archive()
    marks = archive.correct(session, accept=accept, reject=reject, summary=summary, reset=reset)
    _print_marks(marks, as_json)
