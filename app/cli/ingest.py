"""Commands that fill the archive."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...archive.merge.folders import is_for_merge
from .common import (
    archive_root,
    command,
    json_option,
    open_archive,
    warn,
)
from .progress import run_pass, run_watcher
from .sources import print_explanations

if TYPE_CHECKING:
    from ...schemas.tallies import Tally


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--explain",
    is_flag=True,
    help="Say what each file would be taken for, and store nothing.",
)
@json_option
def ingest(paths: tuple[str, ...], explain: bool, as_json: bool) -> None:
    """Archive files, ZIPs and folders, as a Prefect flow.

    With no PATH: every tool's usual folder, and the sources in settings.toml.
    """
    if explain:
        print_explanations(paths, as_json)
        return
    from ...flows import launch

    named = [Path(path) for path in paths]
    summary = run_pass(partial(launch.ingest, archive_root(), named), as_json)
    _give_advice(summary, named)


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--watch", is_flag=True, help="Keep running, and archive each change as it is written.")
@json_option
def sync(paths: tuple[str, ...], watch: bool, as_json: bool) -> None:
    """Catch up quickly: the stages of `ingest`, without Prefect."""
    if watch:
        archive = open_archive()
        run_watcher(
            lambda display, report: archive.watch(*paths, observer=display, on_pass=report),
            as_json,
        )
        return
    from ...archive.pipeline import catch_up

    named = [Path(path) for path in paths]
    summary = run_pass(partial(catch_up.sync, archive_root(), named), as_json)
    _give_advice(summary, named)


@command()
@json_option
def rebuild(as_json: bool) -> None:
    """Build the index anew from the archive's own raw bytes."""
    run_pass(lambda display: open_archive().rebuild(observer=display), as_json)


def _give_advice(summary: "Tally", named: list[Path]) -> None:
    """Point to `merge` for a folder that Threadkeep wrote, and say so if no history was found."""
    to_merge = [path for path in named if is_for_merge(archive_root(), path)]
    for path in to_merge:
        warn(f"{path} is an archive, a backup or a shared folder. To add what it holds: threadkeep merge {path}")
    if to_merge:
        return
    if not (summary.new or summary.updated or summary.unchanged or summary.problems or summary.not_understood):
        places = "".join(f"\n  {place}" for place in summary.looked_in)
        warn(f"No history found in:{places}")
        warn("Name an export with `threadkeep ingest PATH`, or try `threadkeep demo`.")
