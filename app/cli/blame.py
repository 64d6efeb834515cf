"""The blame command."""

import click

from .common import command, json_option, local_time, open_archive, print_items, warn
from .wording import one_line, short_id


@command()
@click.argument("path")
@json_option
def blame(path: str, as_json: bool) -> None:
    """List the sessions that edited a file, latest first.

    PATH is a file or a folder. One that does not exist here may be just the end of a path, such as
    src/app.py.
    """
    found = open_archive().blame(path)
    if not found and not as_json:
        warn(f"No session in the archive is known to have changed {path}.")
        return
    print_items(
        found,
        as_json,
        {
            "session": lambda row: short_id(row.session_id),
            "last edit": lambda row: local_time(row.last_edit_at),
            "origin": lambda row: row.origin,
            "project": lambda row: row.project,
            "file": lambda row: row.file,
            "edits": lambda row: row.edits,
            "added": lambda row: row.lines_added,
            "removed": lambda row: row.lines_removed,
            "title": lambda row: one_line(row.title or "", 50),
        },
        widest=80,
    )
