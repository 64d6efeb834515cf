"""Commands for saved queries."""

from typing import TYPE_CHECKING, Any

import click

from .common import (
    command,
    field_option,
    filter_options,
    json_option,
    local_time,
    open_archive,
    print_items,
    print_json,
    print_outcome,
    print_table,
    warn,
    warn_of_pending,
)
from .formats import json_rows
from .search import print_hits
from .wording import short_id

if TYPE_CHECKING:
    from ...schemas.annotations import SavedQuery


@command(cls=click.Group)
def query() -> None:
    """Save searches and SQL by name, and run them again."""


@command("save", parent=query)
@click.argument("name")
@click.argument("words", nargs=-1)
@click.option("--sql", metavar="QUERY", help="Save this SQL instead of a search.")
@field_option
@filter_options
@json_option
def save_query(name: str, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Save a search for WORDS. With no words, save the list of sessions that pass the filters."""
    saved = open_archive().save_query(name, " ".join(words) if words else None, **options)
    print_outcome(saved, as_json, f"Saved {saved.name} as {short_id(saved.query_id)}.")


def _definition(saved: "SavedQuery") -> str:
    """Write a query as the words and options that would save it."""
    words = [saved.text]
    for name, value in saved.filters.items():
        option = "--in" if name == "field" else f"--{name}"
        words.append(option if value is True else f"{option} {value}")
    return " ".join(words).strip()


@command("list", parent=query)
@json_option
def list_queries(as_json: bool) -> None:
    """List the saved queries."""
    print_items(
        open_archive().saved_queries(),
        as_json,
        {
            "name": lambda saved: saved.name,
            "id": lambda saved: short_id(saved.query_id),
            "kind": lambda saved: saved.kind,
            "query": _definition,
        },
    )


@command("show", parent=query)
@click.argument("name", metavar="QUERY")
@json_option
def show_query(name: str, as_json: bool) -> None:
    """Print a query, by its name or its id."""
    saved = open_archive().saved_query(name)
    print_outcome(saved, as_json, _definition(saved))


@command("run", parent=query)
@click.argument("name", metavar="QUERY")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=50, show_default=True)
@json_option
def run_query(name: str, limit: int, as_json: bool) -> None:
    """Run a query, by its name or its id."""
    archive = open_archive()
    kind = archive.saved_query(name).kind
    rows = archive.run_query(name, limit=limit + 1)
    if kind == "search":
        warn_of_pending("Indexing", archive.unindexed())
    if len(rows) > limit:
        warn("There are more results. Raise --limit to see them.")
        rows.pop()
    columns = list(rows[0]) if rows else []
    values = [list(row.values()) for row in rows]
    if as_json:
        print_json(json_rows(columns, values))
    elif not rows:
        warn("No results.")
    elif kind == "search":
        print_hits(rows)
    elif kind == "sql":
        print_table(columns, values)
    else:
        _print_sessions(rows)


def _print_sessions(sessions: list[dict[str, Any]]) -> None:
    rows = (
        (
            short_id(session["session_id"]),
            local_time(session["ended_at"]),
            session["origin"],
            session["project"],
            session["title"],
        )
        for session in sessions
    )
    print_table(("session", "active", "origin", "project", "title"), rows, widest=100)


@command("remove", parent=query)
@click.argument("name", metavar="QUERY")
@json_option
def remove_query(name: str, as_json: bool) -> None:
    """Remove a query. Collections that were pinned from it stay."""
    removed = open_archive().remove_query(name)
    print_outcome(removed, as_json, f"Removed {removed.name or name}: {_definition(removed)}")
