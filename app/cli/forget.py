"""The forget command."""

import sys
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

import click

from .common import command, counted, inert, json_option, local_time, open_archive, print_json, warn
from .progress import Display
from .wording import one_line, short_id

if TYPE_CHECKING:
    from ...schemas.admin import Forgetting, SessionName


@command()
@click.argument("session")
@click.option("--yes", is_flag=True, help="Do it. There is no undo.")
@click.option(
    "--dry-run",
    is_flag=True,
    help="Only say what would go. This is the default, and it wins over --yes.",
)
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
        warn("These files keep raw records that other sessions need, or damaged ones that only give its id:")
        warn("\n".join(f"  {path}" for path in result.inseparable_files))
        sys.exit(1)


def _describe(result: "Forgetting") -> None:
    backups = []
    for backup in result.backups:
        taken = local_time(backup.taken_at) or "cannot be read now"
        backups.append(f"{backup.folder}  ({taken})")
    _print_sessions("Forgot:" if result.done else "Would forget:", result.sessions)
    _print_list("Files that go from the archive, in every version:", result.removed_files)
    _print_list("Files that hold other history too, and lose only its records:", result.shared_files)
    _print_sessions("These sessions inherit messages from it, and keep them:", result.forks)
    _print_sessions(
        "These sessions give its id in messages of their own, which stay:",
        result.mentioned_in,
    )
    _print_list("These prompt histories keep lines that name no session, and may be its own:", result.doubtful_files)
    _print_list("The original files are not touched, and still hold it:", result.originals)
    _print_list("These backups may hold it, until you back up to them again or delete them:", backups)
    if not result.done:
        session_id = result.sessions[0].session_id
        click.echo(f"Nothing was removed. To go ahead: threadkeep forget {session_id} --yes")


def _print_sessions(heading: str, sessions: "Iterable[SessionName]") -> None:
    lines = []
    for session in sessions:
        title = one_line(session.title or session.native_id, 70)
        lines.append(f"{short_id(session.session_id)}  {title}  ({counted(session.messages, 'message')})")
    _print_list(heading, lines)


def _print_list(heading: str, lines: Iterable[str]) -> None:
    body = "".join(f"  {inert(line)}\n" for line in lines)
    if body:
        click.echo(f"{heading}\n{body}")
