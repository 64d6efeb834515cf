"""SQL from someone who may read the views and nothing else, such as an agent."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from .engine import view_descriptions

if TYPE_CHECKING:
    import duckdb

SECONDS = 30.0
ROWS = 10_000
RESULT_BYTES = 32 << 20
MEMORY_BYTES = 1 << 30
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# These bind SQL that they are given as text, or show the settings and catalog with the archive's paths.
_BARRED_FUNCTIONS = ("json_serialize_", "current_setting", "getenv", "pg_", "get_block_size", "write_log")
_SYSTEM_TABLES = ("duckdb_", "sqlite_", "pg_", "pragma_")
# The catalog and schema that a query may name before a view.
_VIEW_SCHEMAS = {("", ""), ("", "main"), ("", "memory"), ("memory", "main")}


def confine(db: "duckdb.DuckDBPyConnection", query: str) -> None:
    """Lock the connection down, and refuse a query that reads anything but the views.

    DuckDB's own switch stops files and extensions, but not sqlite_query or the raw tables.
    """
    db.execute(f"SET memory_limit = '{MEMORY_BYTES}B'; SET enable_external_access = false")
    db.execute("SET lock_configuration = true")
    try:
        ((serialized,),) = db.execute("SELECT json_serialize_sql($query)", {"query": query}).fetchall()
        parsed = json.loads(serialized)
    except RecursionError:
        raise UsageError("The query is nested too deeply.") from None
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise UsageError("Give one SELECT, DESCRIBE, SUMMARIZE or SHOW TABLES. A PIVOT must list its values with IN.")
    nodes = list(_nodes(parsed))
    tables = view_descriptions().keys() | _cte_names(nodes)
    for node in nodes:
        name = _barred_name(node, tables)
        if name:
            raise UsageError(f"Only the views can be read here, and {name} is not one. SHOW TABLES lists them.")


def _cte_names(nodes: list[dict[str, Any]]) -> set[str]:
    """Return the names that the query's own WITH clauses define, and that are safe to read."""
    names = {entry["key"].lower() for node in nodes if "cte_map" in node for entry in node["cte_map"]["map"]}
    # Outside its own scope, the name of a CTE could mean a system table or a file.
    return {name for name in names if name.isidentifier() and not name.startswith(_SYSTEM_TABLES)}


def _barred_name(node: dict[str, Any], tables: set[str]) -> str | None:
    """Name the table or function that a node of the parsed query uses, if it may not."""
    kind = node.get("type")
    if kind == "BASE_TABLE":
        catalog = node["catalog_name"].lower()
        schema = node["schema_name"].lower()
        table = node["table_name"].lower()
        if (catalog, schema) in _VIEW_SCHEMAS and table in tables:
            return None
        return ".".join(part for part in (catalog, schema, table) if part)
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
        value = waiting.pop()
        if isinstance(value, dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
