"""Searching and reading."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from ...archive.search import indexer
from ...archive.search.ranker import Field, find
from ...archive.store import generations
from ...archive.store.lookup import find_session
from ...archive.times import EPOCH, MICROSECOND
from ...archive.transcripts import reader, sessions
from ...archive.transcripts.filters import Filters
from ...schemas.results import AttachmentFile, Hit, RawVersion, SessionInfo, Transcript
from .base import Base

if TYPE_CHECKING:
    from ...schemas.transcripts import Facets, Page, Prompt, WholeMessage


class Reading(Base):
    def search(
        self, query: str, *, limit: int = 20, offset: int = 0, field: Field | None = None, **filters: Unpack[Filters]
    ) -> list[Hit]:
        """Ranked hits, one for each message. `field` keeps to prose, thinking or tool text."""
        return [Hit(**hit) for hit in find(self._indexed_root, query, limit, offset, field, filters).hits]

    def unindexed(self) -> int:
        """How many messages `search` does not cover yet."""
        with generations.reading(generations.current(self._indexed_root), search=True) as db:
            return indexer.pending(db)

    def sessions(
        self, *, limit: int = 50, offset: int = 0, subagents: bool = False, **filters: Unpack[Filters]
    ) -> list[SessionInfo]:
        """Sessions, the most recently active first."""
        with self._index() as db:
            return sessions.list_sessions(db, limit, offset, subagents, filters)

    def session(self, session: str) -> SessionInfo:
        """One session, by its id, the provider's id, or an unambiguous prefix of either."""
        with self._index() as db:
            return sessions.session_info(db, find_session(db, session))

    def transcript(
        self,
        session: str,
        *,
        offset: int = 0,
        limit: int | None = None,
        around: str | None = None,
        branches: bool = False,
    ) -> Transcript:
        """The main path, inherited history first. `around` centres the window on a message id."""
        with self._index() as db:
            return reader.transcript(db, find_session(db, session), offset, limit, around, branches)

    def page(
        self, session: str, *, offset: int = 0, limit: int = 100, around: str | None = None, branch: str | None = None
    ) -> "Page":
        """A window of the main path or of one side `branch`, with the branches that fork off it.

        A negative `offset` counts from the end.
        """
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.page(db, find_session(db, session), offset, limit, around, branch)

    def message(self, message_id: str) -> "WholeMessage":
        """One message, with the results of its tool calls."""
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.whole_message(db, message_id)

    def prompts(self, session: str, *, limit: int = 200) -> "list[Prompt]":
        """The start of each human prompt on the main path; an even sample, if there are more than `limit`."""
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.prompts(db, find_session(db, session), limit)

    def facets(self) -> "Facets":
        """The origins, projects, models and tools that the archive holds."""
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.facets(db)

    def raw(self, session: str, version: int | None = None) -> Iterator[bytes]:
        """The session's source file, in blocks: the last version acquired, or the one with this number."""
        from ...archive.transcripts import originals

        return originals.raw(self._indexed_root, session, version)

    def raw_versions(self, session: str) -> list[RawVersion]:
        """The versions that `raw` can give, oldest first."""
        from ...archive.transcripts import originals

        return [
            RawVersion(number=number, path=v.path, size=v.size, acquired_at=EPOCH + v.acquired_at * MICROSECOND)
            for number, v in enumerate(originals.versions_of(self._indexed_root, session), 1)
        ]

    def attachment(self, attachment_id: str) -> AttachmentFile:
        """The bytes of an image or a file that a transcript names."""
        from ...archive.transcripts import originals

        data, name, media_type = originals.attachment(self._indexed_root, attachment_id)
        return AttachmentFile(data=data, name=name, media_type=media_type)
