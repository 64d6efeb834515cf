"""The sql command."""

import sys
from itertools import chain
from pathlib import Path

import click

from threadkeep.cli.common import archive_root, command, json_option, print_json, print_table, warn
from threadkeep.cli.tables import json_rows, write_csv

MOST_TABLE_ROWS = 1000


@command()
@click.argument("query", required=False)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--parquet", type=click.Path(dir_okay=False, path_type=Path), help="Write the rows to this Parquet file.")
@click.option("--init", is_flag=True, help="Print the script that gives your own DuckDB the same views.")
def sql(query: str | None, as_json: bool, as_csv: bool, parquet: Path | None, init: bool) -> None:
    """Run read-only DuckDB SQL. `SHOW TABLES` lists the views, and `DESCRIBE usage` a view's columns."""
    # This process opens no database itself, so DuckDB can run here and save starting a child.
    from threadkeep.archive.analytics import engine

    if init:
        click.echo(engine.init_script(archive_root()))
        return
    if not query:
        raise click.UsageError("Give a query, such as: threadkeep sql 'SHOW TABLES'")
    if as_json + as_csv + bool(parquet) > 1:
        raise click.UsageError("Choose one of --json, --csv and --parquet.")
    with engine.connect(archive_root(), query) as db:
        engine.check_is_query(db, query)
        result = db.sql(query)
        if parquet:
            result.write_parquet(str(parquet.absolute()), compression="zstd")
        elif as_json:
            print_json(json_rows(result.columns, result.fetchall()))
        elif as_csv:
            rows = chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
            write_csv(result.columns, rows, sys.stdout)
        else:
            shown = result.fetchmany(MOST_TABLE_ROWS + 1)
            print_table(result.columns, shown[:MOST_TABLE_ROWS], widest=max(60, 240 // len(result.columns)))
            if len(shown) > MOST_TABLE_ROWS:
                warn(f"These are the first {MOST_TABLE_ROWS:,} rows. --csv, --json and --parquet give them all.")
