"""The list command."""

from typing import TYPE_CHECKING, Any

import click

from .common import (
    command,
    filter_options,
    json_option,
    local_time,
    open_archive,
    print_json,
    print_table,
    warn,
    warn_of_nothing,
)
from .wording import short_id

if TYPE_CHECKING:
    from ...schemas.results import SessionInfo


@command("list")
@click.option("--limit", type=click.IntRange(1, 10_000_000), default=30, show_default=True)
@click.option("--subagents", is_flag=True, help="List subagents too.")
@filter_options
@json_option
def list_sessions(limit: int, subagents: bool, as_json: bool, **filters: Any) -> None:
    """List sessions, the most recent first."""
    found = open_archive().sessions(limit=limit + 1, subagents=subagents, **filters)
    sessions = found[:limit]
    if as_json:
        print_json(sessions)
        return
    if not sessions:
        warn_of_nothing("No sessions.", filters)
        return
    rows = (
        (
            short_id(session.session_id),
            local_time(session.ended_at),
            session.origin,
            session.project,
            session.message_count,
            marked_title(session),
        )
        for session in sessions
    )
    print_table(("session", "last active", "origin", "project", "messages", "title"), rows, widest=60)
    if len(found) > limit:
        warn("There are more. Raise --limit to see them.")


def marked_title(session: "SessionInfo") -> str:
    """Return a session's title with its star and its tags."""
    words = ["★"] if session.starred else []
    words.append(session.title or "(untitled)")
    words += [f"#{tag}" for tag in session.tags]
    return " ".join(words)
