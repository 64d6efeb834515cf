"""What every part of the API shares."""

import os
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Self

from threadkeep.archive.home import locate
from threadkeep.archive.store import derived

if TYPE_CHECKING:
    from threadkeep.archive.analytics.child import SqlChild


class Base:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.root = locate(folder)

    def __repr__(self) -> str:
        return f"Archive({str(self.root)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the SQL process, if one was started. It also ends with this one."""
        if "_sql" in vars(self):
            self._sql.close()

    @cached_property
    def _sql(self) -> "SqlChild":
        from threadkeep.archive.analytics.child import SqlChild

        return SqlChild(self.root)

    def _index(self) -> AbstractContextManager[derived.Connection]:
        return derived.reading(derived.current(self.root))
