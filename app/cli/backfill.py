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

    PATH is an export, or a folder of ZIPs from any provider. They may overlap or repeat, in any
    order. If it is interrupted, run it again: it goes on where it stopped.
    """
    from ...archive.pipeline.backfills import short_names
    from ...flows import launch

    with closing(Display()) as display:
        exports = launch.backfill(archive_root(), paths, display)
    if as_json:
        print_json(exports)
    else:
        names = short_names([Path(export.path) for export in exports])
        rows = [
            (name, export.new, export.updated, export.unchanged, export.problems, len(export.errors))
            for name, export in zip(names, exports, strict=True)
        ]
        print_table(("export", "new", "updated", "unchanged", "problems", "failed"), rows, widest=200)
        new_sessions = sum(export.new for export in exports)
        click.echo(f"{counted(len(exports), 'export')}, {counted(new_sessions, 'new session')}.")
    for export in exports:
        for error in export.errors:
            warn(f"Could not read {export.path}: {error}")
    if any(export.errors for export in exports):
        sys.exit(1)
