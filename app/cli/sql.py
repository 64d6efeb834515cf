"""The sql command."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import click

from ...archive.errors import ThreadkeepError
from ...archive.store.files import outside_archive
from .common import (
    archive_root,
    command,
    indexed_root,
    inert,
    json_option,
    print_json,
    print_table,
    warn,
)
from .formats import check_one_format, json_rows, write_csv

MOST_TABLE_ROWS = 1000
_CSV_BATCH_ROWS = 10_000
_QUIT_WORDS = (".quit", ".exit", ".q", "quit", "exit", r"\q")
_GREETING = "End a query with a semicolon. .tables lists the views, DESCRIBE usage; shows one, and .quit leaves."
# A query ends at a semicolon that is outside quotes and comments.
_COMPLETE_QUERY = re.compile(r"""(?:'[^']*'|"[^"]*"|--.*+|(?!--)[^'"])*;(?:\s|--.*+)*""")


@command()
@click.argument("query", required=False)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option(
    "--parquet",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the rows to this Parquet file.",
)
@click.option(
    "--init",
    is_flag=True,
    help="Print the script that gives your own DuckDB the same views.",
)
def sql(query: str | None, as_json: bool, as_csv: bool, parquet: Path | None, init: bool) -> None:
    """Run read-only DuckDB SQL. With no QUERY, open a prompt, or read the query from standard
    input.

    `SHOW TABLES` lists the views, and `DESCRIBE usage` a view's columns.
    """
    # This process opens no database itself, so DuckDB can run here and save starting a child.
    from ...archive.analytics import engine

    check_one_format(as_json, as_csv, parquet)
    run = partial(_run, as_json=as_json, as_csv=as_csv, parquet=parquet)
    if init:
        click.echo(engine.init_script(indexed_root()))
    elif query is None and sys.stdin.isatty():
        _prompt(run)
    elif query is None or query == "-":
        run(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    else:
        run(query)


def _run(query: str, as_json: bool, as_csv: bool, parquet: Path | None) -> None:
    from ...archive.analytics import engine, read_only

    query = engine.encodable(query)
    with engine.connect(indexed_root(), query) as db:
        read_only.check(db, query)
        if parquet:
            from ...archive.analytics.parquet import write

            outside_archive(archive_root(), parquet)
            write(db, query, parquet)
            return
        columns = [name for name, *_ in db.execute(query).description]
        if as_json:
            print_json(json_rows(columns, db.fetchall()))
        elif as_csv:
            batches = iter(lambda: db.fetchmany(_CSV_BATCH_ROWS), [])
            write_csv(columns, chain.from_iterable(batches), sys.stdout)
        elif columns == ["explain_key", "explain_value"]:
            click.echo(inert("\n".join(plan for _, plan in db.fetchall())))
        else:
            _print_first_rows(columns, db.fetchmany(MOST_TABLE_ROWS + 1))


def _print_first_rows(columns: list[str], rows: list[tuple[Any, ...]]) -> None:
    print_table(columns, rows[:MOST_TABLE_ROWS], widest=max(60, 240 // len(columns)))
    if len(rows) > MOST_TABLE_ROWS:
        warn(f"These are the first {MOST_TABLE_ROWS:,} rows. --csv, --json and --parquet give them all.")


def _prompt(run: Callable[[str], None]) -> None:
    """Run queries as they are typed.

    Each gets a new connection, so an idle prompt holds nothing open and sees what was synced since.
    """
    from ...archive.analytics import engine

    # It gives `input` editing and history. Windows' console has its own.
    with suppress(ImportError):
        import readline  # noqa: F401
    warn(_GREETING)
    for query in _typed_queries():
        try:
            if query.startswith("."):
                print_table(("view", "holds"), engine.view_descriptions().items(), widest=110)
            else:
                run(query)
        except ThreadkeepError as error:
            warn(str(error))
        except KeyboardInterrupt:
            warn("Stopped.")


def _typed_queries() -> Iterator[str]:
    query = ""
    while True:
        try:
            query += input("   ...> " if query else "   sql> ") + "\n"
        except KeyboardInterrupt:
            query = ""
            click.echo()
        except EOFError:
            click.echo()
            return
        if query.strip().rstrip(";") in _QUIT_WORDS:
            return
        if query.startswith(".") or _COMPLETE_QUERY.fullmatch(query):
            yield query
            query = ""
        query = query.lstrip()
