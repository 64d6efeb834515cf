"""Which copies of messages match an FTS5 expression."""

import json

from ..store.generations import Connection, scalar
from ..store.statements import statements
from .documents import Field

SQL = statements(__file__)


def within_field(field: Field | None, expression: str) -> str:
    return f"{field} : ({expression})" if field else expression


class Postings:
    """`db` has search.db attached. With a `field`, only that kind of text counts."""

    def __init__(self, db: Connection, field: Field | None) -> None:
        self._db = db
        self._field = field

    def docs(self, expression: str) -> set[int]:
        # One array crosses into Python several times faster than as many rows.
        return set(json.loads(scalar(self._db, SQL["docs"], {"match": within_field(self._field, expression)})))

    def has_at_least(self, expression: str, count: int) -> bool:
        """In any field, since a word that is elsewhere in the archive is no typo."""
        return bool(scalar(self._db, SQL["has_at_least"], {"match": expression, "count": count}))
