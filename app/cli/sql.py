"""The sql command."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import click

from ...archive.errors import ThreadkeepError
from ...archive.store.files import outside_archive
from .common import archive_root, command, indexed_root, inert, json_option, print_json, print_table, warn
from .tables import check_one_format, json_rows, write_csv

MOST_TABLE_ROWS = 1000
_GREETING = "End a query with a semicolon. .tables lists the views, DESCRIBE usage; shows one, and .quit leaves."
# It ends at a semicolon that is outside quotes and comments.
_COMPLETE = re.compile(r"""(?:'[^']*'|"[^"]*"|--.*+|(?!--)[^'"])*;(?:\s|--.*+)*""")


@command()
@click.argument("query", required=False)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--parquet", type=click.Path(dir_okay=False, path_type=Path), help="Write the rows to this Parquet file.")
@click.option("--init", is_flag=True, help="Print the script that gives your own DuckDB the same views.")
def sql(query: str | None, as_json: bool, as_csv: bool, parquet: Path | None, init: bool) -> None:
    """Run read-only DuckDB SQL. With no QUERY, open a prompt, or read the query from standard input.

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
    else:
        run(sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query in (None, "-") else query)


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
        columns = [column[0] for column in db.execute(query).description]
        if as_json:
            print_json(json_rows(columns, db.fetchall()))
        elif as_csv:
            write_csv(columns, chain.from_iterable(iter(lambda: db.fetchmany(10_000), [])), sys.stdout)
        elif columns == ["explain_key", "explain_value"]:
            click.echo(inert("\n".join(plan for _, plan in db.fetchall())))
        else:
            shown = db.fetchmany(MOST_TABLE_ROWS + 1)
            print_table(columns, shown[:MOST_TABLE_ROWS], widest=max(60, 240 // len(columns)))
            if len(shown) > MOST_TABLE_ROWS:
                warn(f"These are the first {MOST_TABLE_ROWS:,} rows. --csv, --json and --parquet give them all.")


def _prompt(run: Callable[[str], None]) -> None:
    """Each query gets a new connection, so an idle prompt holds nothing open and sees what has been synced since."""
    from ...archive.analytics import engine

    with suppress(ImportError):  # It gives `input` editing and history. Windows' console has its own.
        import readline  # noqa: F401
    warn(_GREETING)
    for query in _typed():
        try:
            if query.startswith("."):
                print_table(("view", "holds"), engine.view_descriptions().items(), widest=110)
            else:
                run(query)
        except ThreadkeepError as error:
            warn(str(error))
        except KeyboardInterrupt:
            warn("Stopped.")


def _typed() -> Iterator[str]:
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
        if query.strip().rstrip(";") in (".quit", ".exit", ".q", "quit", "exit", r"\q"):
            return
        if query.startswith(".") or _COMPLETE.fullmatch(query):
            yield query
            query = ""
        query = query.lstrip()
