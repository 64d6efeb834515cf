"""Exports, context packs and secrets. What these methods return is masked unless told otherwise."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, TypeVar, Unpack, cast

from ...archive.admin.upgrade import with_index
from ...archive.config import load_settings
from ...archive.errors import UsageError
from ...archive.search.ranker import Field, find
from ...archive.store import generations
from ...archive.store.files import outside_archive
from ...archive.transcripts.filters import Filters
from ...schemas.results import Hit
from .base import Base

if TYPE_CHECKING:
    from ...archive.export.masker import Masker
    from ...archive.export.secrets import KnownSecrets
    from ...archive.export.selection import Selection
    from ...schemas.export import ContextPack, SecretsInSession
    from . import Archive

T = TypeVar("T")
Format = Literal["markdown", "html", "jsonl"]


class Contents(TypedDict, total=False):
    """What an export holds besides the prompts and answers of the main path."""

    thinking: bool
    tools: bool
    injected: bool
    branches: bool


class Sharing(Base):
    def mask(self, value: T) -> T:
        """A copy of a text, a result, or a list or mapping of them, with its secrets replaced."""
        return self.masker().value(value)

    def masker(self) -> "Masker":
        """For masking many things. It knows the secrets that the archive holds now."""
        with_index(self.root)
        return self._known_secrets.masker()

    def secrets(self, **filters: Unpack[Filters]) -> "list[SecretsInSession]":
        """The sessions that hold keys, tokens or passwords. The secrets themselves are not given."""
        from ...archive.export.secrets import sessions_with_secrets

        return self.mask(sessions_with_secrets(generations.current(self._indexed_root), filters))

    def masked_search(
        self,
        query: str,
        *,
        by: Literal["words", "meaning", "both"] = "words",
        limit: int = 20,
        offset: int = 0,
        field: Field | None = None,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """As `search` or `semantic_search`, with each text masked before its snippet is cut."""
        masker = self.masker()
        if by == "words":
            hits = [
                Hit(**hit) for hit in find(self._indexed_root, query, limit, offset, field, filters, masker.text).hits
            ]
        elif field:
            raise UsageError("Only a search by words can keep to one field.")
        else:
            hits = self._whole.semantic_search(
                query, hybrid=by == "both", limit=limit, offset=offset, mask=masker.text, **filters
            )
        return [masker.value(hit).model_copy(update={"snippet": hit.snippet}) for hit in hits]

    def context_pack(self, topic: str, *, budget_tokens: int = 4000, **filters: Unpack[Filters]) -> "ContextPack":
        """The excerpts that bear most on a topic and fit the budget, each with a citation, and what was left out."""
        from ...archive.export import context

        context.check(topic, budget_tokens)
        most, loosely = context.MOST_HITS + 1, context.any_word(topic)

        def said(query: str) -> list[Hit]:
            found = self.masked_search(query, field="prose", limit=most, **filters)
            return [hit for hit in found if hit.author != "injected"]

        # What was said about all of the topic comes first, then what tools printed, then what touches on it.
        hits = said(topic) + self.masked_search(topic, limit=5, **filters)
        if load_settings(self.root).embedding_model and not self._whole.unembedded():
            hits += self.masked_search(topic, by="meaning", limit=5, **filters)
        hits += self.masked_search(topic, limit=most, **filters)
        if len(hits) < most:
            hits += said(loosely) + self.masked_search(loosely, limit=most, **filters)
        mask = self.masker().text
        with self._index() as db:
            return context.build(db, topic, budget_tokens, hits, mask)

    def sessions_matching(self, query: str, **filters: Unpack[Filters]) -> list[str]:
        """The id of every session with a hit, in the order of their best hits."""
        from ...archive.annotations import marks
        from ...archive.ids import public
        from ...archive.search.query import parse_query
        from ...archive.search.ranker import matches

        with generations.reading(generations.current(self._indexed_root), search=True) as db:
            found = matches(db, marks.notes(self.root), parse_query(query), 1 << 40, None, filters)
        return [public(session) for session in dict.fromkeys(match.session for match in found)]

    def export(
        self,
        sessions: str | Iterable[str],
        *,
        format: Format = "markdown",
        mask: bool = True,
        anonymise: bool = False,
        **contents: Unpack[Contents],
    ) -> Iterator[str]:
        """One document of these sessions, in pieces. `anonymise` hides home paths, user names and addresses."""
        from ...archive.export import writer

        return writer.document(
            format, self._selections(sessions, self._hider(mask, anonymise), contents), self._whole.attachment
        )

    def export_files(
        self,
        sessions: str | Iterable[str],
        to: str | os.PathLike[str],
        *,
        format: Format | None = None,
        mask: bool = True,
        anonymise: bool = False,
        **contents: Unpack[Contents],
    ) -> list[Path]:
        """Write one file if `to` ends in .md, .html or .jsonl; else a folder, with a file for each session."""
        from ...archive.export import writer

        target = outside_archive(self.root, Path(to))
        return writer.write(
            target, format, self._selections(sessions, self._hider(mask, anonymise), contents), self._whole.attachment
        )

    def export_tables(
        self, folder: str | os.PathLike[str], *, mask: bool = True, anonymise: bool = False
    ) -> list[Path]:
        """As `export_parquet`, with secrets masked."""
        from tempfile import TemporaryDirectory

        from ...archive.analytics import parquet
        from ...archive.export import tables
        from ...archive.store.files import make_folder

        target = outside_archive(self.root, Path(folder))
        hide = self._hider(mask, anonymise)
        if hide is None:
            return self._whole.export_parquet(target)
        # The unmasked files never leave the archive, and what a crash leaves of them goes with the generation.
        with TemporaryDirectory(dir=generations.current(self._indexed_root)) as unmasked:
            sources = self._sql.call(parquet.write_views, Path(unmasked))
            make_folder(target)
            for source in sources:
                tables.copy_masked(source, target / source.name, hide)
        return [target / source.name for source in sources]

    def _hider(self, mask: bool, anonymise: bool) -> Callable[[str, object], str] | None:
        if not anonymise:
            return self.masker().text if mask else None
        from ...archive.export.anonymiser import Anonymiser

        anonymous = Anonymiser(session.cwd or "" for session in self._whole.sessions(limit=1 << 30))
        masked = self.masker().text if mask else lambda text, _: text
        return lambda text, name: anonymous(masked(text, name))

    def _selections(
        self, sessions: str | Iterable[str], hide: Callable[[str, object], str] | None, contents: Contents
    ) -> "Iterator[Selection]":
        from ...archive.export.masker import with_strings
        from ...archive.export.selection import Choices, select

        # Every name is checked before anything is written.
        names = [sessions] if isinstance(sessions, str) else sessions
        ids = dict.fromkeys(self._whole.session(name).session_id for name in names)
        if not ids:
            raise UsageError("There is no session to export.")
        choices = Choices(**contents)

        def shown(value: T) -> T:
            return with_strings(value, hide) if hide else value

        return (select(self._index, int(session, 16), choices, shown) for session in ids)

    @property
    def _whole(self) -> "Archive":
        return cast("Archive", self)

    @cached_property
    def _known_secrets(self) -> "KnownSecrets":
        from ...archive.export.secrets import KnownSecrets

        return KnownSecrets(self.root)
