"""The similar command."""

from typing import Any

import click

from .common import (
    command,
    filter_options,
    json_option,
    local_time,
    open_archive,
    print_json,
    print_table,
    warn_of_pending,
)
from .wording import short_id


@command()
@click.argument("like", metavar="SESSION")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=10, show_default=True)
@filter_options
@json_option
def similar(like: str, limit: int, as_json: bool, **filters: Any) -> None:
    """List the sessions nearest in meaning to this one. Needs `threadkeep meaning on`."""
    archive = open_archive()
    if filters.pop("session"):
        raise click.UsageError("--session does not apply here: name one session to compare with.")
    sessions = archive.similar(like, limit=limit, **filters)
    warn_of_pending("Embedding", archive.unembedded())
    if as_json:
        print_json(sessions)
        return
    rows = (
        (
            short_id(session.session_id),
            f"{session.score:.2f}",
            local_time(session.ended_at),
            session.origin,
            session.project,
            session.title,
        )
        for session in sessions
    )
    print_table(("session", "score", "last active", "origin", "project", "title"), rows, widest=60)
