"""Showing DuckDB only the part of the index that a question is about.

Its SQLite extension uses no index, so the turns of one session or one week would cost as much as those of all time.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..store import generations
from ..store.statements import statements

if TYPE_CHECKING:
    import duckdb

SQL = statements(__file__)
WHOLE = "tk_whole_index"  # What index.db is attached as, while `tk_index` is the part.
MOST_SHARE = 0.4  # Of the messages. A larger part takes longer to copy than it saves.
_MOST_MESSAGES = 300_000  # The part is held in memory.


def part_for(root: Path, sessions: Iterable[int] | None, since: int | None, until: int | None) -> list[int] | None:
    """List those of the sessions that were active in the span, with all their relatives. None if they are many."""
    values = {"sessions": None if sessions is None else json.dumps(list(sessions)), "since": since, "until": until}
    with generations.reading(generations.current(root)) as db:
        messages = dict(db.execute(SQL["with_relatives"], values).fetchall())
        most = min(generations.scalar(db, SQL["all_messages"]) * MOST_SHARE, _MOST_MESSAGES)
    return list(messages) if sum(messages.values()) <= most else None


def copy_part(db: "duckdb.DuckDBPyConnection", sessions: list[int], queries: str) -> None:
    """Make `tk_index`, with the tables that these queries name. The large ones hold only these sessions' rows."""
    listed = ",".join(map(str, sessions))
    db.execute("ATTACH ':memory:' AS tk_index; BEGIN")  # All tables are copied from one snapshot.
    for table in set(re.findall(r"tk_index\.(\w+)", queries)):
        if f"rows_of_{table}" not in SQL:
            db.execute(f"CREATE VIEW tk_index.{table} AS FROM {WHOLE}.{table}")
            continue
        columns = [(f'"{name}"', kind) for name, kind, *_ in db.execute(f"FROM {WHOLE}.{table} LIMIT 0").description]
        # The extension gives a query's values as text, and SQLite would round a number to 15 digits.
        read = (f"quote({name}) AS {name}" if kind == "DOUBLE" else name for name, kind in columns)
        typed = (f"{'TRY_CAST' if kind == 'DOUBLE' else 'CAST'}({name} AS {kind}) AS {name}" for name, kind in columns)
        query = f"SELECT {', '.join(read)} FROM {table} WHERE {SQL[f'rows_of_{table}'].format(sessions=listed)}"
        db.execute(
            f"CREATE TABLE tk_index.{table} AS SELECT {', '.join(typed)} FROM sqlite_query('{WHOLE}', '{query}')"
        )
    db.execute("COMMIT")
