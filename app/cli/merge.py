"""The merge command."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from .common import byte_size, command, counted, inert, json_option, open_archive, print_json, warn
from .progress import Display
from .wording import one_line, short_id

if TYPE_CHECKING:
    from ...schemas.admin import ForgottenElsewhere, Merged

_MOST_NAMED = 10


@command()
@click.argument("folder", required=False)
@click.option("--yes", is_flag=True, help="Also remove the sessions that the other side forgot. There is no undo.")
@json_option
def merge(folder: str | None, yes: bool, as_json: bool) -> None:
    """Add another archive, or its backup: sessions, notes, tags, prices and collections.

    FOLDER is only read. With no FOLDER, exchange with your other machines through shared_folder in settings.toml.
    """
    with closing(Display()) as display:
        result = open_archive().merge(folder, forget=yes, observer=display)
    if as_json:
        print_json(result)
    else:
        click.echo(inert("\n".join(_lines(result))))
    for message in [*result.notes, *result.failed[:_MOST_NAMED]]:
        warn(message)
    if len(result.failed) > _MOST_NAMED:
        warn(f"And {len(result.failed) - _MOST_NAMED:,} more, which --json lists.")
    if result.failed:
        sys.exit(1)


def _lines(result: "Merged") -> list[str]:
    lines = [_what_came(result)] if result.merged else []
    if not (result.merged or result.failed or result.not_arrived):
        lines.append("No other machine has put anything in the shared folder yet.")
    if result.conflicts:
        lines.append(f"Both sides had changed {counted(result.conflicts, 'text')}. Each is kept, as a further note.")
    if result.forgotten:
        lines.append(f"Now forgotten here too: {counted(result.forgotten, 'session')}.")
    if result.not_arrived:
        files = counted(len(result.not_arrived), "file")
        lines.append(f"Not yet whole in the shared folder, and left for a later merge: {files}.")
    if result.published_bytes:
        lines.append(f"Published {byte_size(result.published_bytes)} to {result.published_to}.")
    elif result.published_to:
        lines.append("This machine's part of the shared folder is up to date.")
    if result.awaiting_yes:
        lines.append("\nThe other side forgot sessions that are still here:")
        lines += [line for item in result.awaiting_yes for line in _still_here(item)]
        lines.append("Nothing was removed. To forget them here too, run this again with --yes.")
    return lines


def _what_came(result: "Merged") -> str:
    side = result.merged[0] if result.published_to is None and len(result.merged) == 1 else "the shared folder"
    if not (result.files or result.edits):
        return f"Nothing is new in {side}."
    sessions = f"{counted(result.new_sessions, 'new session')}, {result.updated_sessions:,} updated"
    files = f"{counted(result.files, 'file')}, {byte_size(result.bytes)}"
    return f"From {side}: {sessions} ({files}), and {counted(result.edits, 'change')} to notes, tags and the like."


def _still_here(item: "ForgottenElsewhere") -> list[str]:
    if not item.sessions:
        return [f"  {short_id(item.session_id)}  (only its notes, prompts or side files are here)"]
    lines = []
    for session in item.sessions:
        title = one_line(session.title or session.native_id, 70)
        is_relative = session.session_id != item.session_id
        detail = "it would go, or lose messages" if is_relative else counted(session.messages, "message")
        lines.append(f"  {short_id(session.session_id)}  {title}  ({detail})")
    return lines
