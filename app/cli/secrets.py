"""The secrets command."""

from typing import Any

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


@command()
@filter_options
@json_option
def secrets(as_json: bool, **filters: Any) -> None:
    """List the sessions that hold keys, tokens or passwords. No secret is printed, or tried on the
    network.
    """
    found = open_archive().secrets(**filters)
    if as_json:
        print_json(found)
    elif not found:
        warn_of_nothing("No secrets found.", filters)
    else:
        rows = (
            (
                short_id(session.session_id),
                local_time(session.ended_at),
                session.project,
                session.secrets,
                ", ".join(session.kinds),
                short_id(session.message_ids[0]),
                session.title,
            )
            for session in found
        )
        headings = ("session", "last active", "project", "secrets", "kinds", "first in", "title")
        print_table(headings, rows, widest=50)
        warn("\nTo see one: threadkeep show SESSION --around MESSAGE")
