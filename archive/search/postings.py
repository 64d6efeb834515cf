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
        self._found: dict[str, set[int]] = {}

    def docs(self, expression: str) -> set[int]:
        """The caller must not change the set: it is given again for the same expression."""
        if expression not in self._found:
            # One array crosses into Python several times faster than as many rows.
            listed = scalar(self._db, SQL["docs"], {"match": within_field(self._field, expression)})
            self._found[expression] = set(json.loads(listed))
        return self._found[expression]

    def has_at_least(self, expression: str, least: int) -> bool:
        """For an expression whose docs will be wanted anyway. As in `count`, any field will do."""
        return len(self.docs(expression)) >= least or bool(self._field and self.count(expression, least) == least)

    def count(self, expression: str, most: int) -> int:
        """Count the matches up to `most`. Any field will do, since a word that is elsewhere is no typo."""
        return int(scalar(self._db, SQL["count"], {"match": expression, "most": most}))

    def unindexed(self) -> int:
        """Count the copies that are not indexed yet."""
        return int(scalar(self._db, SQL["unindexed"]))
