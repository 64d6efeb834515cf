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
    """Say what the archive holds, and whether any work is pending."""
    found = open_archive().status()
    if as_json:
        print_json(found)
        return
    click.echo(f"Archive: {inert(found.archive)}")
    warn_of_missing(found.missing_sources)
    if not found.files:
        click.echo("It is empty. Run `threadkeep ingest` to fill it.")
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
