"""The demo command."""

import tempfile
from pathlib import Path

import click

from ... import data
from ...archive.config import locate
from ...archive.store.files import outside_archive
from .common import (
    print_table,
    verbose_option,
)
from .progress import print_summary
from .search import print_hits

WORDS = "deadlock"
QUERY = """SELECT project, model, count(*) AS requests, round(sum(cost_usd), 2) AS usd
FROM usage JOIN sessions USING (session_id) GROUP BY ALL ORDER BY usd DESC LIMIT 5"""


@click.command(short_help="Try Threadkeep on a small invented history.")
@click.option(
    "--keep",
    metavar="DIR",
    help="Build the demo archive in this new folder, and leave it there.",
)
@verbose_option
def demo(keep: str | None) -> None:
    """Try Threadkeep on a small invented history, in a throwaway archive."""
    from ..api import Archive

    if keep and Path(keep).exists() and any(Path(keep).iterdir()):
        raise click.UsageError("--keep needs a new or empty folder, so that no demo data lands in a real archive.")
    if keep:
        outside_archive(locate(), Path(keep))
    with tempfile.TemporaryDirectory() as scratch, Archive(keep or scratch) as archive:
        _print_step("threadkeep sync DEMO-HISTORY")
        print_summary(archive.sync(Path(data.__file__).parent / "history"))
        _print_step(f"threadkeep search {WORDS} --limit 3")
        print_hits([dict(hit) for hit in archive.search(WORDS, limit=3)])
        _print_step(f'threadkeep sql "{QUERY}"')
        table = archive.arrow(QUERY)
        print_table(table.column_names, (list(row.values()) for row in table.to_pylist()))
    if keep:
        click.echo(f"\nGo on with: threadkeep --archive {keep} list")
    else:
        click.echo("\nFor your own history: threadkeep setup")


def _print_step(command: str) -> None:
    click.secho(f"\n$ {command}", bold=True)
