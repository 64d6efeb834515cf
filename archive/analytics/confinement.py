"""SQL from someone who may read the views and nothing else, such as an agent."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from .engine import view_descriptions

if TYPE_CHECKING:
    import duckdb

SECONDS, ROWS, RESULT_BYTES, MEMORY_BYTES = 30.0, 10_000, 32 << 20, 1 << 30
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# These bind SQL that they are given as text, or show the settings and catalog with the archive's paths.
_BARRED_FUNCTIONS = ("json_serialize_", "current_setting", "getenv", "pg_", "get_block_size", "write_log")
_SYSTEM_TABLES = ("duckdb_", "sqlite_", "pg_", "pragma_")
_VIEW_HOMES = {("", ""), ("", "main"), ("", "memory"), ("memory", "main")}


def confine(db: "duckdb.DuckDBPyConnection", query: str) -> None:
    """DuckDB's own switch stops files and extensions, but not sqlite_query or the raw tables. So the parsed query
    is checked as well."""
    db.execute(f"SET memory_limit = '{MEMORY_BYTES}B'; SET enable_external_access = false")
    db.execute("SET lock_configuration = true")
    try:
        parsed = json.loads(db.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])
    except RecursionError:
        raise UsageError("The query is nested too deeply.") from None
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise UsageError("Give one SELECT, DESCRIBE, SUMMARIZE or SHOW TABLES. A PIVOT must list its values with IN.")
    nodes = list(_nodes(parsed))
    own = {entry["key"].lower() for node in nodes if "cte_map" in node for entry in node["cte_map"]["map"]}
    # Outside its own scope, the name of a CTE could mean a system table or a file.
    own = {name for name in own if name.isidentifier() and not name.startswith(_SYSTEM_TABLES)}
    tables = view_descriptions().keys() | own
    for node in nodes:
        if name := _barred(node, tables):
            raise UsageError(f"Only the views can be read here, and {name} is not one. SHOW TABLES lists them.")


def _barred(node: dict[str, Any], tables: set[str]) -> str | None:
    kind = node.get("type")
    if kind == "BASE_TABLE":
        *home, table = (node[part].lower() for part in ("catalog_name", "schema_name", "table_name"))
        return None if tuple(home) in _VIEW_HOMES and table in tables else ".".join(filter(None, (*home, table)))
    if kind == "SHOW_REF":
        return None if node.get("query") or node["table_name"].lower() == '"tables"' else "the catalog"
    if kind == "TABLE_FUNCTION":
        function = node["function"].get("function_name", "").lower()
        return None if function in _TABLE_FUNCTIONS else f"{function}()"
    function = node.get("function_name", "").lower()
    return f"{function}()" if function.startswith(_BARRED_FUNCTIONS) else None


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
