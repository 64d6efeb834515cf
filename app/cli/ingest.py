"""Commands that fill the archive."""

from typing import TYPE_CHECKING

import click

from threadkeep.cli.common import command, json_option, open_archive, warn
from threadkeep.cli.progress import run_pass

if TYPE_CHECKING:
    from threadkeep.schemas.results import Summary


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@json_option
def ingest(paths: tuple[str, ...], as_json: bool) -> None:
    """Archive files, ZIPs and folders, as a Prefect flow.

    With no PATH: every tool's usual folder, and the sources in settings.toml.
    """
    _say_if_empty(run_pass(lambda display: open_archive().ingest(*paths, observer=display), as_json))


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@json_option
def sync(paths: tuple[str, ...], as_json: bool) -> None:
    """Catch up quickly: the stages of `ingest`, without Prefect."""
    _say_if_empty(run_pass(lambda display: open_archive().sync(*paths, observer=display), as_json))


@command()
@json_option
def rebuild(as_json: bool) -> None:
    """Build the index anew from the archive's own raw bytes."""
    run_pass(lambda display: open_archive().rebuild(observer=display), as_json)


def _say_if_empty(summary: "Summary") -> None:
    if not (summary.new or summary.updated or summary.unchanged or summary.problems):
        places = "".join(f"\n  {place}" for place in summary.looked_in)
        warn(f"No history found in:{places}\nName an export with `threadkeep ingest PATH`, or try `threadkeep demo`.")
