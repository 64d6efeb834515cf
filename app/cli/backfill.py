"""The backfill command."""

import sys
from contextlib import closing
from pathlib import Path

import click

from .common import archive_root, command, counted, json_option, print_json, print_table, warn
from .progress import Display


@command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=Path)
@json_option
def backfill(paths: tuple[Path, ...], as_json: bool) -> None:
    """Archive years of export ZIPs, with a line for each.

    PATH is an export, or a folder of ZIPs from any provider. They may overlap or repeat, in any order.
    If it is interrupted, run it again: it goes on where it stopped.
    """
    from ...flows import launch

    with closing(Display()) as display:
        exports = launch.backfill(archive_root(), paths, display)
    if as_json:
        print_json(exports)
    else:
        names = [Path(export.path).name for export in exports]
        print_table(
            ("export", "new", "updated", "unchanged", "problems", "failed"),
            (
                (name if names.count(name) == 1 else e.path, e.new, e.updated, e.unchanged, e.problems, len(e.errors))
                for name, e in zip(names, exports, strict=True)
            ),
            widest=200,
        )
        click.echo(f"{counted(len(exports), 'export')}, {counted(sum(e.new for e in exports), 'new session')}.")
    for export in exports:
        for error in export.errors:
            warn(f"Could not read {export.path}: {error}")
    if any(export.errors for export in exports):
        sys.exit(1)
