"""DuckDB, attached read-only over the archive.

Its extension is a second SQLite library, and two in one process drop each other's locks. So only a process
that opens no archive database itself may call `connect`; the rest go through `child`.
"""

import importlib.util
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.archive.errors import ThreadkeepError, UsageError
from threadkeep.archive.store import derived
from threadkeep.archive.store.statements import SCHEMAS

if TYPE_CHECKING:
    import duckdb

_DEFINITION = re.compile(r"((?:^--.*\n)*)^CREATE OR REPLACE (VIEW|MACRO) (\w+)(?s:.*?);$", re.M)


def _quoted(path: Path) -> str:
    return "'{}'".format(str(path).replace("'", "''"))


def _extension() -> Path:
    spec = importlib.util.find_spec("duckdb_extension_sqlite_scanner")
    return max(Path((spec and spec.origin) or "").parent.glob("extensions/*/sqlite_scanner.duckdb_extension"))


def _attach(root: Path) -> str:
    databases = {
        "tk_index": derived.current(root) / "index.db",
        "tk_source": root / "source.db",
        "tk_user": root / "user.db",
    }
    return "".join(f"ATTACH {_quoted(path)} AS {name} (TYPE sqlite, READ_ONLY);\n" for name, path in databases.items())


def views_script() -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted((SCHEMAS / "views").glob("*.sql")))


def view_descriptions() -> dict[str, str]:
    found = _DEFINITION.findall(views_script())
    return {name: " ".join(comment.replace("--", "").split()) for comment, kind, name in found if kind == "VIEW"}


def init_script(root: Path) -> str:
    """Gives any DuckDB the same views."""
    advice = "-- With another version of DuckDB, change the next line to: INSTALL sqlite; LOAD sqlite;\n"
    return f"{advice}LOAD {_quoted(_extension())};\nSET TimeZone = 'UTC';\n{_attach(root)}\n{views_script()}"


def _needed_for(query: str) -> str:
    """Only the definitions that the query can reach: making a view costs milliseconds, and there are many."""
    words = set(re.findall(r"\w+", query.lower()))
    if (
        words & {"show", "information_schema", "pragma", "pg_catalog", "sqlite_master", "query", "query_table"}
        or "duckdb_" in query.lower()
    ):
        return views_script()
    needed = []
    for definition in reversed(list(_DEFINITION.finditer(views_script()))):
        if definition[3] in words:
            needed.append(definition[0])
            words |= set(re.findall(r"(?<![.\w])\w+", definition[0][len(definition[1]) :]))
    return "\n".join(reversed(needed))


@contextmanager
def connect(root: Path, query: str | None = None, *, confined: bool = False) -> Iterator["duckdb.DuckDBPyConnection"]:
    """A connection with every view, or just those of `query`. A confined one can touch no other file."""
    import duckdb

    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "" if confined else str(root / "staging" / "duckdb"),
    }
    try:
        with duckdb.connect(config=config) as db:
            db.execute(
                f"LOAD {_quoted(_extension())}; SET TimeZone = 'UTC'; SET enable_progress_bar = false; {_attach(root)}"
            )
            db.execute(views_script() if query is None else _needed_for(query))
            if confined:
                db.execute(
                    "SET memory_limit = '1GB'; SET enable_external_access = false; SET lock_configuration = true"
                )
            yield db
    except duckdb.ProgrammingError as error:
        raise UsageError(str(error)) from None
    except duckdb.Error as error:
        raise ThreadkeepError(str(error)) from None


def check_is_query(db: "duckdb.DuckDBPyConnection", query: str) -> None:
    kinds = [statement.type.name for statement in db.extract_statements(query)]
    if not kinds or not set(kinds) <= {"SELECT", "EXPLAIN"} | ({"CREATE"} if "pivot" in query.lower() else set()):
        raise UsageError("The archive is read-only here: give a query, such as SELECT, SHOW TABLES or DESCRIBE.")
