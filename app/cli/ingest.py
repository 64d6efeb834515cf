"""Commands that fill the archive."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import archive_root, command, json_option, open_archive, warn
from .progress import run_pass, run_watcher

if TYPE_CHECKING:
    from ...schemas.tallies import Tally


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--explain", is_flag=True, help="Say what each file would be taken for, and store nothing.")
@json_option
def ingest(paths: tuple[str, ...], explain: bool, as_json: bool) -> None:
    """Archive files, ZIPs and folders, as a Prefect flow.

    With no PATH: every tool's usual folder, and the sources in settings.toml.
    """
    if explain:
        from . import sources

        sources.explain(paths, as_json)
        return
    from ...flows import launch

    _say_if_empty(run_pass(lambda display: launch.ingest(archive_root(), [*map(Path, paths)], display), as_json))


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--watch", is_flag=True, help="Keep running, and archive each change as it is written.")
@json_option
def sync(paths: tuple[str, ...], watch: bool, as_json: bool) -> None:
    """Catch up quickly: the stages of `ingest`, without Prefect."""
    if watch:
        run_watcher(lambda display, report: open_archive().watch(*paths, observer=display, on_pass=report), as_json)
        return
    from ...archive.pipeline import run

    _say_if_empty(run_pass(lambda display: run.sync(archive_root(), [*map(Path, paths)], display), as_json))


@command()
@json_option
def rebuild(as_json: bool) -> None:
    """Build the index anew from the archive's own raw bytes."""
    run_pass(lambda display: open_archive().rebuild(observer=display), as_json)


def _say_if_empty(summary: "Tally") -> None:
    if not (summary.new or summary.updated or summary.unchanged or summary.problems):
        places = "".join(f"\n  {place}" for place in summary.looked_in)
        warn(f"No history found in:{places}\nName an export with `threadkeep ingest PATH`, or try `threadkeep demo`.")
