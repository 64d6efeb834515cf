"""Commands for collections."""

from typing import TYPE_CHECKING

import click

from .common import (
    command,
    counted,
    json_option,
    local_time,
    open_archive,
    print_items,
    print_json,
    print_outcome,
    print_table,
)
from .wording import short_id

if TYPE_CHECKING:
    from ...schemas.annotations import Collection


@command(cls=click.Group)
def collection() -> None:
    """Keep a query's results, or sessions that you pick, under a name."""


def _print_size(found: "Collection", as_json: bool) -> None:
    print_outcome(found, as_json, f"{found.name} has {counted(found.size, 'member')}.")


@command("pin", parent=collection)
@click.argument("name")
@click.argument("saved", metavar="QUERY")
@click.option("--limit", type=click.IntRange(1), help="Pin only the first results.")
@click.option("--replace", is_flag=True, help="Replace a collection of this name.")
@json_option
def pin(name: str, saved: str, limit: int | None, replace: bool, as_json: bool) -> None:
    """Keep what a saved query finds now. Later ingests leave it as it is."""
    _print_size(open_archive().pin(name, saved, limit=limit, replace=replace), as_json)


@command("add", parent=collection)
@click.argument("name")
@click.argument("sessions", nargs=-1, required=True)
@json_option
def collect(name: str, sessions: tuple[str, ...], as_json: bool) -> None:
    """Add sessions to a collection, which is made if need be."""
    _print_size(open_archive().collect(name, *sessions), as_json)


@command("remove", parent=collection)
@click.argument("name")
@click.argument("sessions", nargs=-1, required=True)
@json_option
def uncollect(name: str, sessions: tuple[str, ...], as_json: bool) -> None:
    """Take sessions out of a collection."""
    _print_size(open_archive().uncollect(name, *sessions), as_json)


@command("delete", parent=collection)
@click.argument("name")
@json_option
def remove_collection(name: str, as_json: bool) -> None:
    """Delete a collection. Its sessions stay in the archive."""
    removed = open_archive().remove_collection(name)
    members = counted(removed.size, "member")
    print_outcome(removed, as_json, f"Deleted {removed.name}, which had {members}.")


@command("list", parent=collection)
@json_option
def list_collections(as_json: bool) -> None:
    """List the collections."""
    print_items(
        open_archive().collections(),
        as_json,
        {
            "name": lambda found: found.name,
            "members": lambda found: found.size,
            "pinned": lambda found: local_time(found.pinned_at),
            "query": lambda found: short_id(found.query_id),
        },
    )


@command("show", parent=collection)
@click.argument("name")
@json_option
def show_collection(name: str, as_json: bool) -> None:
    """List the members of a collection."""
    found = open_archive().collection(name)
    if as_json:
        print_json(found)
        return
    rows = ((short_id(member.session_id), short_id(member.message_id), member.title) for member in found.members)
    print_table(("session", "message", "title"), rows, widest=100)
