"""Saved queries and collections."""

from typing import TYPE_CHECKING, Any, Unpack

from ...archive.errors import UsageError
from ...archive.ids import public
from ...archive.store.lookup import find_session
from ...archive.transcripts.filters import Filters, check_window, given, where
from .base import Base

if TYPE_CHECKING:
    from ...archive.search.ranker import Field
    from ...schemas.annotations import Collection, CollectionInfo, SavedQuery


class Collecting(Base):
    def save_query(
        self,
        name: str,
        search: str | None = None,
        *,
        sql: str | None = None,
        field: "Field | None" = None,
        **filters: Unpack[Filters],
    ) -> "SavedQuery":
        """Save a search, a SQL query, or with neither the sessions that pass the filters. It is tried first."""
        from ...archive.annotations import queries
        from ...archive.annotations.checks import clean_line, clean_tag, clean_text
        from ...archive.search.ranker import find

        chosen = given(filters)
        if sql is not None:
            if search is not None or field or chosen:
                raise UsageError("A SQL query takes no search words or filters. Put them in its WHERE clause.")
            self._sql.query(sql := clean_text(sql, "query"), max_rows=1)
            return queries.save(self.root, name, "sql", sql, {})
        with self._index() as db:
            where(db, "session", filters)
            if "session" in chosen:  # A prefix may turn ambiguous as the archive grows.
                chosen["session"] = public(find_session(db, chosen["session"]))
        if "tag" in chosen:
            chosen["tag"] = clean_tag(chosen["tag"])
        if search is None:
            if field:
                raise UsageError("A field needs words to search for.")
            return queries.save(self.root, name, "sessions", "", chosen)
        find(self._indexed_root, search := clean_line(search, "query", 10_000), 0, 0, field, {})
        return queries.save(self.root, name, "search", search, chosen | ({"field": field} if field else {}))

    def saved_queries(self) -> "list[SavedQuery]":
        """The queries that have a name."""
        from ...archive.annotations import queries

        return queries.saved(self.root)

    def saved_query(self, query: str) -> "SavedQuery":
        """One query, by its name or its id."""
        from ...archive.annotations import queries

        return queries.find(self.root, query)

    def remove_query(self, query: str) -> "SavedQuery":
        """Remove a saved query. Collections that were pinned from it stay."""
        from ...archive.annotations import queries

        return queries.remove(self.root, query)

    def run_query(self, query: str, *, limit: int = 50) -> list[dict[str, Any]]:
        """A saved query's rows as of now: hits, sessions, or the rows of its SQL."""
        from ...archive.search.ranker import find
        from ...archive.transcripts.sessions import list_sessions

        check_window(limit, 0)
        saved = self.saved_query(query)
        filters: Any = dict(saved.filters)
        if saved.kind == "sql":
            return list(self._sql.query(saved.text, max_rows=limit).to_pylist())
        if saved.kind == "search":
            return find(self._indexed_root, saved.text, limit, 0, filters.pop("field", None), filters).hits
        with self._index() as db:
            return [dict(session) for session in list_sessions(db, limit, 0, False, filters)]

    def pin(self, name: str, query: str, *, limit: int | None = None, replace: bool = False) -> "Collection":
        """Keep a saved query's present results, or the first `limit` of them, as a collection."""
        from ...archive.annotations import queries
        from ...archive.search.ranker import places

        saved, most = self.saved_query(query), queries.MOST_MEMBERS
        wanted = most + 1 if limit is None else min(limit, most + 1)
        check_window(wanted, 0)
        if saved.kind == "search":
            filters: Any = dict(saved.filters)
            found = places(self._indexed_root, saved.text, wanted, filters.pop("field", None), filters)
        else:
            rows = self.run_query(saved.query_id, limit=wanted)
            with self._index() as db:
                found = queries.places_in(db, rows)
        if len(found) > most:
            raise UsageError(f"A collection can have {most:,} members at most. Narrow the query, or give a limit.")
        queries.pin(self.root, name, saved, found, replace)
        return self.collection(name)

    def collect(self, name: str, *sessions: str) -> "Collection":
        """Add sessions to a collection, which is made if need be."""
        from ...archive.annotations import queries

        with self._index() as db:
            queries.add(self.root, name, [find_session(db, session) for session in sessions])
        return self.collection(name)

    def uncollect(self, name: str, *sessions: str) -> "Collection":
        """Take sessions, and their messages, out of a collection."""
        from ...archive.annotations import queries

        with self._index() as db:
            queries.take_out(self.root, name, [find_session(db, session) for session in sessions])
        return self.collection(name)

    def collections(self) -> "list[CollectionInfo]":
        """Every collection, without its members."""
        from ...archive.annotations import queries

        return queries.collections(self.root)

    def collection(self, name: str) -> "Collection":
        """One collection, with its members in the order in which they were pinned."""
        from ...archive.annotations import queries

        with self._index() as db:
            return queries.collection(self.root, db, name)

    def remove_collection(self, name: str) -> "CollectionInfo":
        """Remove a collection. Its sessions stay in the archive."""
        from ...archive.annotations import queries

        return queries.drop(self.root, name)
