"""DuckDB, attached read-only over the archive.

Its extension is a second SQLite library, and two in one process drop each other's locks. So only a process
that has no archive database open may call `connect`; the rest go through sql_process.py.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ThreadkeepError, UsageError
from ..store import generations
from ..store.statements import SCHEMAS, ddl
from ..zones import zone_name
from . import extension, narrowing, read_only
from .extension import quoted

if TYPE_CHECKING:
    import duckdb

Parameters = Sequence[Any] | Mapping[str, Any] | None
Row = dict[str, Any]
Run = Callable[[str, Parameters], list[Row]]
_DEFINITION = re.compile(
    r"(?P<comment>(?:^--.*\n)*)^(?P<sql>CREATE OR REPLACE (?P<kind>VIEW|MACRO) (?P<name>\w+)(?s:.*?);)$",
    re.M,
)
# For a misspelt view, DuckDB often suggests one of its own tables, or one that lies behind our views.
_INNER_TABLE_SUGGESTED = re.compile(
    r'(?P<fault>Table with name (?P<name>\w+) does not exist!)\nDid you mean "(?:tk|pg|sqlite|duckdb)_.*"\?'
)
_CATALOG = re.compile(r"\b(?:show|information_schema|pragma|query|query_table)\b|\b(?:duckdb|pg|sqlite|pragma)_")


def encodable(value: Any) -> Any:
    """Replace the lone surrogates that DuckDB cannot take. Python reads an argument that is not UTF-8 as those."""
    if isinstance(value, Mapping):
        return {name: encodable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(encodable, value))
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) else value


def spill_folder(root: Path, process: int) -> Path:
    """Return the folder for what does not fit in memory. DuckDB makes it, and removes it unless it is killed."""
    return root / f"spill-{process}"


def _attach(name: str, path: Path) -> str:
    return f"ATTACH {quoted(path)} AS {name} (TYPE sqlite, READ_ONLY);\n"


def _attach_tiers(root: Path, generation: Path, index_as: str = "tk_index") -> str:
    return (
        _attach(index_as, generation / "index.db")
        + _attach("tk_source", root / "source.db")
        + _attach("tk_user", root / "user.db")
    )


def _empty_history() -> str:
    """Return the SQL that makes empty tables in place of ops.db, which may have been deleted."""
    tables = re.sub(r" AUTOINCREMENT| REFERENCES \w+( ON DELETE CASCADE)?", "", ddl("ops"))
    tables = tables.replace(" INTEGER", " BIGINT").replace(" REAL", " DOUBLE")
    return f"ATTACH OR REPLACE ':memory:' AS tk_ops;\nUSE tk_ops;\n{tables}USE memory;\n"


def _zone(root: Path) -> str:
    return f"SET VARIABLE user_timezone = {quoted(zone_name(root))};\n"


def views_script() -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted((SCHEMAS / "views").glob("*.sql")))


@cache
def _definitions() -> list[re.Match[str]]:
    return list(_DEFINITION.finditer(views_script()))


def view_descriptions() -> dict[str, str]:
    """Map each view's name to the comment above it."""
    views = [definition for definition in _definitions() if definition["kind"] == "VIEW"]
    return {view["name"]: " ".join(view["comment"].replace("--", "").split()) for view in views}


def init_script(root: Path) -> str:
    """Return a script that gives any DuckDB the same views."""
    advice = "-- With another version of DuckDB, change the next line to: INSTALL sqlite; LOAD sqlite;\n"
    tiers = _attach_tiers(root, generations.current(root))
    history = _attach("tk_ops", root / "ops.db") if (root / "ops.db").exists() else _empty_history()
    return f"{advice}{extension.load_script()}{_zone(root)}{tiers}{history}\n{views_script()}"


def _needed_for(query: str | None) -> list[str]:
    """List the definitions that the query can reach. Making a view costs milliseconds, and there are many."""
    if query is None or _CATALOG.search(query.lower()):
        return [definition["sql"] for definition in _definitions()]
    words = set(re.findall(r"\w+", query.lower()))
    needed = []
    for definition in reversed(_definitions()):  # A definition uses only those before it.
        if definition["name"] in words:
            needed.append(definition["sql"])
            words.update(re.findall(r"(?<![.\w])\w+", definition["sql"]))
    return needed[::-1]


@contextmanager
def translated_errors() -> Iterator[None]:
    """Turn DuckDB's errors into ours."""
    try:
        yield
    except Exception as error:
        import duckdb  # Only now, so that `extension` can import it while it hashes.

        if isinstance(error, duckdb.ProgrammingError):
            raise UsageError(_INNER_TABLE_SUGGESTED.sub(_suggest_view, str(error))) from None
        if isinstance(error, duckdb.OutOfMemoryException):
            raise ThreadkeepError("The query needed too much memory, and was stopped.") from None
        if isinstance(error, duckdb.Error):
            raise ThreadkeepError(str(error)) from None
        raise


def _suggest_view(found: re.Match[str]) -> str:
    from difflib import get_close_matches

    views = get_close_matches(found["name"].lower(), view_descriptions(), n=1, cutoff=0.5)
    return found["fault"] + "".join(f'\nDid you mean "{view}"?' for view in views)


@contextmanager
def connect(
    root: Path, query: str | None = None, *, spill: bool = True, part: list[int] | None = None
) -> Iterator["duckdb.DuckDBPyConnection"]:
    """Open a connection with every view, or just those that `query` needs. `part` are the sessions that it needs."""
    config = {
        "python_enable_replacements": False,
        "temp_directory": str(spill_folder(root, os.getpid())) if spill else "",
    }
    read_only.check_length(query or "")
    needed = _needed_for(query)
    needs_history = any("tk_ops" in sql for sql in [*needed, query or ""])
    with (
        translated_errors(),
        generations.pinned(generations.current(root)) as generation,
        extension.connect(root, config) as db,
    ):
        db.execute(_attach_tiers(root, generation, "tk_index" if part is None else narrowing.WHOLE))
        if any("user_timezone" in definition for definition in needed):
            db.execute(_zone(root))
        if needs_history:
            _attach_history(db, root)
        if part is not None:
            narrowing.copy_part(db, part, "\n".join([*needed, query or ""]))
        db.execute("\n".join(needed))
        try:
            yield db
        except BaseException as error:
            db.interrupt()  # Or closing would wait for the threads that are still at work on the query.
            if isinstance(error, RuntimeError) and isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            raise


def _attach_history(db: "duckdb.DuckDBPyConnection", root: Path) -> None:
    """Attach ops.db, or empty tables if it is missing or lacks a column."""
    import duckdb

    with suppress(duckdb.Error):
        db.execute(_attach("tk_ops", root / "ops.db"))
        for table, columns in re.findall(r"CREATE TABLE IF NOT EXISTS (\w+) \((.*?)\);", ddl("ops"), re.S):
            names = re.findall(r"^ +([a-z_]+) ", columns, re.M)
            db.execute(f"SELECT {', '.join(names)} FROM tk_ops.{table} LIMIT 0")
        return
    db.execute(_empty_history())


def rows(root: Path, sql: str, parameters: Parameters = None, part: list[int] | None = None) -> list[Row]:
    """Run one of our own queries, whose answers are small, without loading Arrow."""
    with connect(root, sql, part=part) as db:
        return fetch(db, sql, parameters)


def fetch(db: "duckdb.DuckDBPyConnection", sql: str, parameters: Parameters) -> list[Row]:
    db.execute(sql, encodable(parameters))
    names = [name for name, *_ in db.description]
    return [dict(zip(names, row, strict=True)) for row in db.fetchall()]
