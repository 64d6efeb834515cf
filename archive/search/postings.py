"""Which copies of messages match an FTS5 expression."""

import json

from ..store.generations import Connection, scalar
from ..store.statements import statements
from .fields import Field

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

    def count(self, expression: str, most: int) -> int:
        """Count the matches up to `most`. Any field will do, since a word that is elsewhere is no typo."""
        return int(scalar(self._db, SQL["count"], {"match": expression, "most": most}))

    def unindexed(self) -> int:
        """Count the copies that are not indexed yet."""
        return int(scalar(self._db, SQL["unindexed"]))
