"""Reports and other answers."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ...archive.ids import public
from ...archive.store.lookup import find_session
from ...archive.transcripts.filters import Filters
from .base import Base

if TYPE_CHECKING:
    from ...schemas.answers import Blame, Profile, Report, Resume, Tree


class Answering(Base):
    def report(
        self,
        name: str = "cost",
        *,
        by: str | Sequence[str] | None = None,
        timezone: str | None = None,
        limit: int | None = None,
        **filters: Unpack[Filters],
    ) -> "Report":
        """`name` is cost, sessions, cache, tools, mcp, commands, files or activity.

        `by` is one or more of day, week, month, weekday, hour, project, branch, origin, host, tag, session and
        logical_session; and where the report has them model, tool, server, command, command_line, file and author.
        `limit` keeps the top rows, or the latest days, weeks or months.
        """
        return self.reports([(name, by, limit)], timezone=timezone, **filters)[0]

    def reports(
        self,
        requests: Sequence[tuple[str, str | Sequence[str] | None, int | None]],
        *,
        timezone: str | None = None,
        **filters: Unpack[Filters],
    ) -> "list[Report]":
        """Several reports under the same filters, faster than one by one. Each request is `(name, by, limit)`."""
        from ...archive.analytics.reports import Request, reports
        from ...schemas.answers import Report

        found = self._sql.call(reports, [Request(*request) for request in requests], timezone, filters)
        return [Report(**fields) for fields in found]

    def profile(self, session: str) -> "Profile":
        """A session's times, counts, cost, suggested tags and summary."""
        from ...archive.analytics import answers

        return answers.profile(self._sql.rows, self._public_id(session))

    def tree(self, session: str) -> "Tree":
        """The session's root with all its forks, resumes and subagents, and what each cost."""
        from ...archive.analytics import answers

        return answers.tree(self._sql.rows, self._public_id(session))

    def blame(self, path: str | os.PathLike[str]) -> "list[Blame]":
        """The sessions that edited a file, or the files in a folder, latest first."""
        from ...archive.analytics import answers

        return answers.blame(self._sql.rows, os.fspath(path))

    def resume(self, session: str) -> "Resume":
        """How to go on with a session in its own tool. For a subagent, that is the session above it."""
        from ...archive.analytics import answers

        with self._index() as db:
            return answers.resume(db, find_session(db, session))

    def export_parquet(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each view to `folder` as VIEW.parquet, and return the files."""
        from ...archive.analytics import parquet

        return self._sql.call(parquet.export_views, Path(folder).expanduser().absolute())

    def _public_id(self, session: str) -> str:
        with self._index() as db:
            return public(find_session(db, session))
