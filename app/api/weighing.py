"""Work evidence."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ...archive.errors import NotFoundError
from .base import Base

if TYPE_CHECKING:
    from ...schemas.evidence import Evidence


class Weighing(Base):
    def evidence(
        self, session: str, *, repository: str | os.PathLike[str] | None = None, save: bool = False
    ) -> "Evidence":
        """A session's runs, calls and claims, set against git and Beads. Nothing is written unless you `save`.

        `repository` is where to look, in place of the folders that the session names.
        """
        from ...archive.evidence import graph, saved_graphs

        folder = None if repository is None else Path(repository).expanduser().resolve()
        if folder and not folder.is_dir():
            raise NotFoundError(f"{folder} is not a folder.")
        with self._index() as db:
            found = graph.build(db, self._sql.rows, graph.find_subject(db, session), folder)
        return saved_graphs.save(self.root, found) if save else found

    def saved_evidence(self, session: str) -> "Evidence":
        """The graph that was last saved for a session, with the verdicts that it had then."""
        from ...archive.evidence import graph, saved_graphs

        with self._index() as db:
            return saved_graphs.load(self.root, graph.find_subject(db, session))
