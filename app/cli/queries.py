"""Commands for saved queries."""

from typing import TYPE_CHECKING, Any

import click

from .common import (
    command,
    filter_options,
    json_option,
    local_time,
    open_archive,
    print_items,
    print_json,
    print_outcome,
    print_table,
    short_id,
    warn,
    warn_of_debt,
)

if TYPE_CHECKING:
    from ...schemas.annotations import SavedQuery


@command(cls=click.Group)
def query() -> None:
    """Save searches and SQL by name, and run them again."""


@command("save", parent=query)
@click.argument("name")
@click.argument("words", nargs=-1)
@click.option("--sql", metavar="QUERY", help="Save this SQL instead of a search.")
@click.option("--in", "field", type=click.Choice(["prose", "thinking", "tool"]), help="Search only this kind of text.")
@filter_options
@json_option
def save_query(name: str, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Save a search for WORDS. With no words, save the list of sessions that pass the filters."""
    saved = open_archive().save_query(name, " ".join(words) if words else None, **options)
    print_outcome(saved, as_json, f"Saved {saved.name} as {short_id(saved.query_id)}.")


def _definition(saved: "SavedQuery") -> str:
    flags = (f"--{name.replace('field', 'in')}{'' if v is True else f' {v}'}" for name, v in saved.filters.items())
    return " ".join([saved.text, *flags]).strip()


@command("list", parent=query)
@json_option
def list_queries(as_json: bool) -> None:
    """List the saved queries."""
    saved = open_archive().saved_queries()
    print_items(saved, as_json, "name id kind query", lambda q: (q.name, short_id(q.query_id), q.kind, _definition(q)))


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
    from .search import print_hits
    from .tables import json_rows

    archive = open_archive()
    kind, rows = archive.saved_query(name).kind, archive.run_query(name, limit=limit + 1)
    warn_of_debt("Indexing", archive.unindexed() if kind == "search" else 0)
    if rows[limit:]:
        warn("There are more results. Raise --limit to see them.")
        rows.pop()
    if as_json:
        print_json(json_rows(list(rows[0]), (list(row.values()) for row in rows)) if rows else [])
    elif not rows:
        warn("No results.")
    elif kind == "search":
        print_hits(rows)
    elif kind == "sql":
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    else:
        print_items(
            rows,
            False,
            "session active origin project title",
            lambda s: (short_id(s["session_id"]), local_time(s["ended_at"]), s["origin"], s["project"], s["title"]),
        )


@command("remove", parent=query)
@click.argument("name", metavar="QUERY")
@json_option
def remove_query(name: str, as_json: bool) -> None:
    """Remove a query. Collections that were pinned from it stay."""
    removed = open_archive().remove_query(name)
    print_outcome(removed, as_json, f"Removed {removed.name or name}: {_definition(removed)}")
