"""Checking, running and pinning saved queries. annotations/queries.py stores them."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from ...schemas.annotations import SavedQuery
from ..annotations import queries
from ..annotations.checks import clean_line, clean_tag, clean_text
from ..errors import UsageError
from ..ids import public
from ..search import ranker
from ..search.fields import Field
from ..store.lookup import find_session
from ..transcripts.filters import Filters, check_window, given, where
from ..transcripts.sessions import list_sessions
from .index_access import open_index
from .upgrade import with_index

logger = logging.getLogger(__name__)

Row = dict[str, Any]
RunSql = Callable[[str, int], list[Row]]  # Takes a query, and the most rows to return.

_LONGEST_SEARCH = 10_000


def save(
    root: Path,
    run_sql: RunSql,
    name: str,
    search: str | None,
    sql: str | None,
    field: Field | None,
    filters: Filters,
) -> SavedQuery:
    """Save a query after trying it, so that a mistake shows now and not when it is run."""
    if sql is not None:
        if search is not None or field or given(filters):
            raise UsageError("A SQL query takes no search words or filters. Put them in its WHERE clause.")
        sql = clean_text(sql, "query")
        run_sql(sql, 1)
        return queries.save(root, name, "sql", sql, {})

    stored_filters = _lasting_filters(root, filters)
    if search is None:
        if field:
            raise UsageError("A field needs words to search for.")
        return queries.save(root, name, "sessions", "", stored_filters)

    search = clean_line(search, "query", _LONGEST_SEARCH)
    ranker.find(with_index(root), search, 0, 0, field, {}, exact=True)
    if field:
        stored_filters["field"] = field
    return queries.save(root, name, "search", search, stored_filters)


def run(root: Path, run_sql: RunSql, query: str, limit: int) -> list[Row]:
    """Return the rows that a saved query gives now."""
    check_window(limit, 0)
    saved = queries.find(root, query)
    logger.debug("Running the saved %s query %s.", saved.kind, saved.query_id)
    if saved.kind == "sql":
        return run_sql(saved.text, limit)
    field, filters = _field_and_filters(saved)
    if saved.kind == "search":
        return ranker.find(with_index(root), saved.text, limit, 0, field, filters, exact=True).hits
    with open_index(root) as index:
        return [dict(session) for session in list_sessions(index, limit, 0, False, filters)]


def pin(root: Path, run_sql: RunSql, name: str, query: str, limit: int | None, replace: bool) -> None:
    """Store a saved query's present results as the collection `name`."""
    saved = queries.find(root, query)
    most = queries.MOST_MEMBERS
    wanted = most + 1 if limit is None else min(limit, most + 1)
    check_window(wanted, 0)
    if saved.kind == "search":
        field, filters = _field_and_filters(saved)
        members = ranker.places(with_index(root), saved.text, wanted, field, filters)
    else:
        rows = run(root, run_sql, saved.query_id, wanted)
        with open_index(root) as index:
            members = queries.places_in(index, rows)
    if len(members) > most:
        raise UsageError(f"A collection can have {most:,} members at most. Narrow the query, or give a limit.")
    queries.pin(root, name, saved, members, replace)
    logger.info("Pinned %d results of query %s.", len(members), saved.query_id)


def _lasting_filters(root: Path, filters: Filters) -> dict[str, Any]:
    """Check the filters, and return them in a form that will mean the same later."""
    chosen = given(filters)
    with open_index(root) as index:
        where(index, "session", filters)
        if "session" in chosen:  # A prefix may turn ambiguous as the archive grows.
            chosen["session"] = public(find_session(index, chosen["session"]))
    if "tag" in chosen:
        chosen["tag"] = clean_tag(chosen["tag"])
    return chosen


def _field_and_filters(saved: SavedQuery) -> tuple[Field | None, Filters]:
    """Separate a search's field from the filters that it is stored among."""
    stored: dict[str, Any] = dict(saved.filters)
    field = stored.pop("field", None)
    return field, cast(Filters, stored)
