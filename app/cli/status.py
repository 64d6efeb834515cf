"""The status command."""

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
    warn_of_missing,
)


@command()
@json_option
def status(as_json: bool) -> None:
    """Say what the archive holds, and whether any work is owed."""
    found = open_archive().status()
    if as_json:
        print_json(found)
        return
    click.echo(f"Archive: {inert(found.archive)}")
    warn_of_missing(found.missing_sources)
    if not found.files:
        click.echo("It is empty. Run `threadkeep ingest` to fill it.")
        return
    click.echo(
        f"{counted(found.files, 'file')}, {byte_size(found.raw_bytes)}, kept in {byte_size(found.stored_bytes)}.\n"
    )
    rows = ((o.origin, o.sessions, o.messages, local_time(o.newest)) for o in found.origins)
    print_table(("origin", "sessions", "messages", "newest"), rows)
    click.echo(
        f"\n{counted(found.problems, 'problem')}" + (': threadkeep sql "FROM problems"' if found.problems else ".")
    )
    owed = [f"{name.replace('_', ' ')}: {amount:,}" for name, amount in found.owed if amount]
    click.echo(f"Owed ({', '.join(owed)}). Run `threadkeep sync` to catch up." if owed else "Nothing is owed.")
