"""Commands for saved queries, collections and labels."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from threadkeep.archive.ids import SHORT_ID_LENGTH
from threadkeep.cli.common import (
    command,
    counted,
    filter_options,
    inert,
    json_option,
    local_time,
    open_archive,
    print_json,
    print_table,
    warn,
)

if TYPE_CHECKING:
    from threadkeep.schemas.annotations import Collection, SavedQuery

T = TypeVar("T")


def _short(public_id: str | None) -> str | None:
    return public_id and public_id[:SHORT_ID_LENGTH]


def _list(items: Sequence[T], as_json: bool, headings: str, row: Callable[[T], Sequence[Any]]) -> None:
    if as_json:
        print_json(items)
    else:
        print_table(headings.split(), map(row, items), widest=100)


def _done(result: object, as_json: bool, message: str) -> None:
    if as_json:
        print_json(result)
    else:
        click.echo(inert(message))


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
    _done(saved, as_json, f"Saved {saved.name} as {_short(saved.query_id)}.")


def _definition(saved: "SavedQuery") -> str:
    flags = (f"--{name.replace('field', 'in')}{'' if v is True else f' {v}'}" for name, v in saved.filters.items())
    return " ".join([saved.text, *flags]).strip()


@command("list", parent=query)
@json_option
def list_queries(as_json: bool) -> None:
    """List the saved queries."""
    saved = open_archive().saved_queries()
    _list(saved, as_json, "name id kind query", lambda q: (q.name, _short(q.query_id), q.kind, _definition(q)))


@command("show", parent=query)
@click.argument("name", metavar="QUERY")
@json_option
def show_query(name: str, as_json: bool) -> None:
    """Print a query, by its name or its id."""
    saved = open_archive().saved_query(name)
    _done(saved, as_json, _definition(saved))


@command("run", parent=query)
@click.argument("name", metavar="QUERY")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=50, show_default=True)
@json_option
def run_query(name: str, limit: int, as_json: bool) -> None:
    """Run a query, by its name or its id."""
    from threadkeep.cli.search import print_hits
    from threadkeep.cli.tables import json_rows

    archive = open_archive()
    kind, rows = archive.saved_query(name).kind, archive.run_query(name, limit=limit + 1)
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
        _list(
            rows, False, "session active origin project title",
            lambda s: (_short(s["session_id"]), local_time(s["ended_at"]), s["origin"], s["project"], s["title"]),
        )  # fmt: skip


@command("remove", parent=query)
@click.argument("name", metavar="QUERY")
@json_option
def remove_query(name: str, as_json: bool) -> None:
    """Remove a query. Collections that were pinned from it stay."""
    removed = open_archive().remove_query(name)
    _done(removed, as_json, f"Removed {removed.name or name}: {_definition(removed)}")


@command(cls=click.Group)
def collection() -> None:
    """Keep a query's results, or sessions that you pick, under a name."""


def _report(found: "Collection", as_json: bool) -> None:
    _done(found, as_json, f"{found.name} has {counted(found.size, 'member')}.")


@command("pin", parent=collection)
@click.argument("name")
@click.argument("saved", metavar="QUERY")
@click.option("--limit", type=click.IntRange(1), help="Pin only the first results.")
@click.option("--replace", is_flag=True, help="Replace a collection of this name.")
@json_option
def pin(name: str, saved: str, limit: int | None, replace: bool, as_json: bool) -> None:
    """Keep what a saved query finds now. Later ingests leave it as it is."""
    _report(open_archive().pin(name, saved, limit=limit, replace=replace), as_json)


@command("add", parent=collection)
@click.argument("name")
@click.argument("sessions", nargs=-1, required=True)
@json_option
def collect(name: str, sessions: tuple[str, ...], as_json: bool) -> None:
    """Add sessions to a collection, which is made if need be."""
    _report(open_archive().collect(name, *sessions), as_json)


@command("remove", parent=collection)
@click.argument("name")
@click.argument("sessions", nargs=-1, required=True)
@json_option
def uncollect(name: str, sessions: tuple[str, ...], as_json: bool) -> None:
    """Take sessions out of a collection."""
    _report(open_archive().uncollect(name, *sessions), as_json)


@command("delete", parent=collection)
@click.argument("name")
@json_option
def remove_collection(name: str, as_json: bool) -> None:
    """Delete a collection. Its sessions stay in the archive."""
    removed = open_archive().remove_collection(name)
    _done(removed, as_json, f"Deleted {removed.name}, which had {counted(removed.size, 'member')}.")


@command("list", parent=collection)
@json_option
def list_collections(as_json: bool) -> None:
    """List the collections."""
    found = open_archive().collections()
    _list(
        found,
        as_json,
        "name members pinned query",
        lambda c: (c.name, c.size, local_time(c.pinned_at), _short(c.query_id)),
    )


@command("show", parent=collection)
@click.argument("name")
@json_option
def show_collection(name: str, as_json: bool) -> None:
    """List the members of a collection."""
    found = open_archive().collection(name)
    if as_json:
        print_json(found)
    else:
        _list(
            found.members,
            False,
            "session message title",
            lambda m: (_short(m.session_id), _short(m.message_id), m.title),
        )


@command(cls=click.Group)
def labels() -> None:
    """Import labels for sessions and messages, checked against a schema."""


@command("schema", parent=labels)
@click.argument("name")
@click.argument("file", type=click.Path())
@json_option
def add_schema(name: str, file: str, as_json: bool) -> None:
    """Store the JSON Schema in FILE. If it differs from the latest of this name, it is the next version."""
    schema = open_archive().add_label_schema(name, file)
    _done(schema, as_json, f"{schema.name} is at version {schema.version}.")


@command("schemas", parent=labels)
@json_option
def list_schemas(as_json: bool) -> None:
    """List every version of every schema."""
    found = open_archive().label_schemas()
    _list(
        found,
        as_json,
        "name version fields",
        lambda s: (s.name, s.version, ", ".join(s.definition.get("properties", ""))),
    )


@command("import", parent=labels)
@click.argument("file", type=click.Path())
@click.option("--schema", required=True, metavar="NAME")
@click.option("--version", type=click.IntRange(1), help="The schema's version. By default the latest.")
@click.option("--by", "labelled_by", required=True, metavar="WHO", help="The person or model that made the labels.")
@click.option("--method", metavar="TEXT", help="How they were made, such as a prompt's name.")
@json_option
def import_labels(file: str, as_json: bool, **options: Any) -> None:
    """Import JSON Lines, a JSON array or CSV: all of it, or if any row is wrong, none.

    A row has a session_id, perhaps a message_id, and the fields of the schema.
    """
    b = open_archive().import_labels(file, **options)
    _done(
        b,
        as_json,
        f"Batch {_short(b.batch_id)} has {counted(b.size, 'label')} of {b.schema_name} version {b.schema_version}.",
    )


@command("batches", parent=labels)
@json_option
def list_batches(as_json: bool) -> None:
    """List the imported batches, with where each came from."""
    _list(
        open_archive().label_batches(), as_json, "batch schema version labels by method imported file",
        lambda b: (
            _short(b.batch_id), b.schema_name, b.schema_version, b.size, b.labelled_by, b.method,
            local_time(b.imported_at), b.file,
        ),
    )  # fmt: skip


@command("list", parent=labels)
@click.argument("session", required=False)
@click.option("--schema", metavar="NAME")
@json_option
def list_labels(session: str | None, schema: str | None, as_json: bool) -> None:
    """List the labels of one session, or of all."""
    _list(
        open_archive().labels(session, schema=schema), as_json, "session message schema version by value",
        lambda label: (
            _short(label.session_id), _short(label.message_id), label.schema_name, label.schema_version,
            label.labelled_by, json.dumps(label.value, ensure_ascii=False),
        ),
    )  # fmt: skip


@command("remove", parent=labels)
@click.argument("batch")
@json_option
def remove_batch(batch: str, as_json: bool) -> None:
    """Remove a batch and its labels."""
    removed = open_archive().remove_label_batch(batch)
    _done(removed, as_json, f"Removed {counted(removed.size, 'label')}.")
