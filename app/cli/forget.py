"""The two commands that remove anything."""

import sys
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import (
    byte_size,
    command,
    counted,
    inert,
    json_option,
    local_time,
    one_line,
    open_archive,
    print_json,
    warn,
)
from .progress import Display

if TYPE_CHECKING:
    from ...schemas.admin import Forgetting, Healed, SessionName


@command()
@click.argument("session")
@click.option("--yes", is_flag=True, help="Do it. There is no undo.")
@click.option("--dry-run", is_flag=True, help="Only say what would go. This is the default, and it wins over --yes.")
@json_option
def forget(session: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Remove a session for good: from search, SQL, your notes and the raw bytes.

    Its subagents and side files go too, and no later ingest brings it back. History that a fork inherits stays.
    Without --yes, this only says what would happen.
    """
    with closing(Display()) as display:
        result = open_archive().forget(session, dry_run=dry_run or not yes, observer=display)
    if as_json:
        print_json(result)
    else:
        _describe(result)
    if result.inseparable_files:
        warn("Its raw records stay in these files, as other sessions there cannot be read without them:")
        warn("\n".join(f"  {path}" for path in result.inseparable_files))
        sys.exit(1)


def _describe(result: "Forgetting") -> None:
    _list("Forgot:" if result.done else "Would forget:", map(_line, result.sessions))
    _list("Files that go from the archive, in every version:", result.removed_files)
    _list("Files that hold other history too, and lose only its records:", result.shared_files)
    _list("These sessions inherit messages from it, and keep them:", map(_line, result.forks))
    _list("These sessions give its id in messages of their own, which stay:", map(_line, result.mentioned_in))
    _list("The original files are not touched, and still hold it:", result.originals)
    backups = (f"{b.folder}  ({local_time(b.taken_at) or 'cannot be read now'})" for b in result.backups)
    _list("These backups may hold it, until you back up to them again or delete them:", backups)
    if not result.done:
        click.echo(f"Nothing was removed. To go ahead: threadkeep forget {result.sessions[0].session_id} --yes")


def _line(session: "SessionName") -> str:
    title = one_line(session.title or session.native_id, 70)
    return f"{session.session_id[:SHORT_ID_LENGTH]}  {title}  ({counted(session.messages, 'message')})"


def _list(heading: str, lines: Iterable[str]) -> None:
    if body := "".join(f"  {inert(line)}\n" for line in lines):
        click.echo(f"{heading}\n{body}")


@command()
@json_option
def gc(as_json: bool) -> None:
    """Free the space of bytes that nothing refers to, and mend damaged blobs from their source files."""
    with closing(Display()) as display:
        result = open_archive().gc(observer=display)
    if as_json:
        print_json(result)
    else:
        click.echo(f"Removed {counted(result.removed_blobs, 'blob')}, and freed {byte_size(result.freed_bytes)}.")
    if result.set_aside:
        warn(
            "\n  ".join(
                ["No stored file accounts for these bytes. `threadkeep sync FILE` reads them:", *result.set_aside]
            )
        )
    report_healing(result.healed)
    if result.healed.lost:
        sys.exit(1)


def report_healing(healed: "Healed", gave_up: bool = False) -> None:
    if healed.blobs:
        warn(f"Mended {counted(healed.blobs, 'blob')}.")
    if healed.lost:
        warn("\n  ".join(["Part of each of these files was found nowhere:", *healed.lost]))
        advice = "If you have a copy or a backup, run `threadkeep doctor --repair PATH`. If not, add --give-up."
        warn("Blank lines stand in for it." if gave_up else advice)
