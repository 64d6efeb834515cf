"""What every part of the API shares."""

import os
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...archive.admin.upgrade import open_root, with_index
from ...archive.store import generations

if TYPE_CHECKING:
    from ...archive.analytics.sql_process import SqlChild


class Base:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.root = open_root(folder)

    def __repr__(self) -> str:
        return f"Archive({str(self.root)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the SQL process, if one was started. It also ends with this one."""
        if "_sql_process" in vars(self):
            self._sql_process.close()

    @property
    def _indexed_root(self) -> Path:
        return with_index(self.root)

    @property
    def _sql(self) -> "SqlChild":
        with_index(self.root)
        return self._sql_process

    @cached_property
    def _sql_process(self) -> "SqlChild":
        from ...archive.analytics.sql_process import SqlChild

        return SqlChild(self.root)

    def _index(self) -> AbstractContextManager[generations.Connection]:
        return generations.reading(generations.current(self._indexed_root))
