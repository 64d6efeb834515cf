"""Refusing SQL that could write. The archive is attached read-only, but DuckDB can write any other file."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from ..errors import UsageError

if TYPE_CHECKING:
    import duckdb

MAX_QUERY_BYTES = 1 << 20
# Table functions that write a file or change a setting, or that run SQL which they are given as text.
BARRED_FUNCTIONS = {
    "checkpoint",
    "disable_logging",
    "disable_profiling",
    "enable_logging",
    "enable_profiling",
    "force_checkpoint",
    "json_execute_serialized_sql",
    "query",
    "sqlite_attach",
    "sqlite_query",
    "truncate_duckdb_logs",
}
_EXPLAIN_MODES = ("analyze", "analyse", "verbose")
_EXPLAIN_OPTIONS = ("explain", *_EXPLAIN_MODES, "format")
_WORD = re.compile(rb'"(?P<quoted>[^"]*)"|(?P<bare>\w+|.)', re.S)
_REFUSAL = "The archive is read-only here: give a query, such as SELECT, SHOW TABLES or DESCRIBE."


class _Token(NamedTuple):
    offset: int  # In bytes.
    word: str  # In lower case, without quotes. For a token that is no name or keyword, its first character.


def check_length(query: str) -> None:
    if len(query) > MAX_QUERY_BYTES:
        raise UsageError(f"A SQL query can be {MAX_QUERY_BYTES >> 20} MiB long at most.")


def check(db: "duckdb.DuckDBPyConnection", query: str) -> None:
    """Raise unless every statement of the query only reads."""
    for name, following in pairwise(_tokens(query)):
        if name.word in BARRED_FUNCTIONS and following.word == "(":
            raise UsageError(f"The archive is read-only here, and {name.word}() could write.")
    # PIVOT expands to a CREATE that has no text of its own.
    statements = [part for part in db.extract_statements(query) if part.query or part.type.name != "CREATE"]
    if not statements:
        raise UsageError(_REFUSAL)
    for statement in statements:
        if statement.type.name == "EXPLAIN":  # With ANALYZE, it runs the statement under it.
            check(db, _explained(statement.query))
        elif statement.type.name != "SELECT":
            raise UsageError(_REFUSAL)


def _tokens(query: str) -> list[_Token]:
    import duckdb

    data = query.encode()
    tokens = []
    for offset, _ in duckdb.tokenize(query):
        found = _WORD.match(data, offset)
        if found:
            word = found["quoted"] or found["bare"] or b""
            tokens.append(_Token(offset, word.decode("utf-8", "replace").lower()))
    return tokens


def _explained(query: str) -> str:
    """Return the statement under an EXPLAIN."""
    tokens = _tokens(query)
    words = [token.word for token in tokens]
    if words[:1] != ["explain"]:
        raise UsageError(_REFUSAL)
    start = 1
    if words[1:2] == ["("] and words[2] in _EXPLAIN_OPTIONS:
        start = words.index(")") + 1
    while words[start] in _EXPLAIN_MODES:
        start += 1
    return query.encode()[tokens[start].offset :].decode()
