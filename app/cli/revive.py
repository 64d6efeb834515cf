"""The revive command."""

import click

from .common import command, counted, inert, json_option, open_archive, print_json, warn


@command()
@click.argument("session")
@click.option("--cwd", metavar="DIR", help="The project's folder on this machine, if that is another.")
@click.option("--dry-run", is_flag=True, help="List the files, and write none.")
@json_option
def revive(session: str, cwd: str | None, dry_run: bool, as_json: bool) -> None:
    """Put a session's files back where its tool looks, and print the command that resumes it.

    The files come back byte for byte, with subagents, side files and the ancestors that a fork
    needs. No file is ever written over.
    """
    revived = open_archive().revive(session, cwd=cwd, dry_run=dry_run)
    if revived.written:
        verb = "Would write" if dry_run else "Wrote"
        warn("\n  ".join([f"{verb} {counted(len(revived.written), 'file')}:", *revived.written]))
    else:
        warn("Its files are all in place already.")
    for note in revived.notes:
        warn(note)
    if as_json:
        print_json(revived.paths)
    if revived.command and not dry_run:
        click.echo(inert(revived.command), err=as_json)
