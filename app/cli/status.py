"""The status command."""

from typing import TYPE_CHECKING

import click

from .common import (
    byte_size,
    command,
    counted,
    inert,
    json_option,
    local_time,
    open_archive,
    print_json,
    print_table,
    warn,
    warn_of_missing,
)

if TYPE_CHECKING:
    from ...schemas.results import Status

_KEEPERS = {
    "watcher": "The watcher is running.",
    "up": "`threadkeep up` is running, and makes a pass each night.",
    None: "Nothing keeps the archive current: see `threadkeep setup`.",
}


@command()
@json_option
def status(as_json: bool) -> None:
    """Say what the archive holds, whether any work is pending, and when the last pass and backup were."""
    found = open_archive().status()
    if as_json:
        print_json(found)
        return
    click.echo(f"Archive: {inert(found.archive)}")
    warn_of_missing(found.missing_sources)
    if not found.files:
        click.echo("It is empty. Run `threadkeep setup` or `threadkeep ingest` to fill it.")
        return
    sizes = f"{byte_size(found.raw_bytes)}, kept in {byte_size(found.stored_bytes)}"
    click.echo(f"{counted(found.files, 'file')}, {sizes}.\n")
    rows = ((row.origin, row.sessions, row.messages, local_time(row.newest)) for row in found.origins)
    print_table(("origin", "sessions", "messages", "newest"), rows)
    problems = counted(found.problems, "problem")
    if found.problems:
        click.echo(f'\n{problems}: threadkeep sql "FROM problems"')
    else:
        click.echo(f"\n{problems}.")
    if found.not_understood:
        click.echo(f'{counted(found.not_understood, "record")} not understood: threadkeep sql "FROM not_understood"')
    pending = [f"{name.replace('_', ' ')}: {amount:,}" for name, amount in found.owed if amount]
    if pending:
        click.echo(f"Pending ({', '.join(pending)}). Run `threadkeep sync` to catch up.")
    else:
        click.echo("Nothing is pending.")
    _print_freshness(found)


def _print_freshness(found: "Status") -> None:
    click.echo(f"Last pass: {local_time(found.last_pass) or 'unknown'}. {_KEEPERS[found.kept_by]}")
    click.echo(f"Last backup: {local_time(found.last_backup) or 'never'}.")
    for warning in found.warnings:
        warn(f"Warning: {warning}")
