"""What the user adds: tags, notes, stars, titles, corrections and citations."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from ...archive.errors import UsageError
from ...archive.store.lookup import find_message, find_session
from .collecting import Collecting
from .labelling import Labelling
from .weighing import Weighing

if TYPE_CHECKING:
    from ...schemas.annotations import Annotations, Citation, Note, TagCount


def _several(tags: str | Iterable[str]) -> list[str]:
    return [tags] if isinstance(tags, str) else list(tags)


class Annotating(Collecting, Labelling, Weighing):
    def annotations(self, session: str) -> "Annotations":
        """Everything that you added to a session, and the suggested tags that await your verdict."""
        from ...archive.annotations import marks, notes
        from ...schemas.annotations import Annotations

        with self._index() as db:
            suggested = marks.suggested_tags(db, number := find_session(db, session))
        return Annotations(**marks.marks_of(self.root, number, suggested), notes=notes.notes_of(self.root, number))

    def tag(self, session: str, *tags: str) -> "Annotations":
        """Add tags. They are kept in lower case."""
        from ...archive.annotations import marks

        number = self._session_number(session)
        with marks.editing(self.root, [number]) as db:
            marks.set_tags(db, number, tags, "user")
        return self.annotations(session)

    def untag(self, session: str, *tags: str) -> "Annotations":
        """Take tags away. One that the session lacks is passed over."""
        from ...archive.annotations import marks

        number = self._session_number(session)
        with marks.editing(self.root) as db:
            marks.remove_tags(db, number, tags)
        return self.annotations(session)

    def tags(self) -> "list[TagCount]":
        """Your tags, the most used first."""
        from ...archive.annotations import marks
        from ...schemas.annotations import TagCount

        return [TagCount(tag=tag, sessions=sessions) for tag, sessions in marks.tag_counts(self.root)]

    def star(self, session: str, starred: bool = True) -> "Annotations":
        """Star a session, or with False take its star away."""
        return self._mark(session, "star", starred)

    def rename(self, session: str, title: str | None) -> "Annotations":
        """Give a session your own title. None goes back to the original."""
        from ...archive.annotations.checks import clean_line

        return self._mark(session, "title", None if title is None else clean_line(title, "title"))

    def correct(
        self,
        session: str,
        *,
        accept: str | Iterable[str] = (),
        reject: str | Iterable[str] = (),
        summary: str | None = None,
        reset: bool = False,
    ) -> "Annotations":
        """Accept or reject suggested tags, or replace the summary. `reset` first drops your earlier corrections."""
        from ...archive.annotations import marks
        from ...archive.annotations.checks import clean_tag, clean_text

        before = self.annotations(session)
        number = int(before.session_id, 16)
        accepted, rejected = ({clean_tag(tag) for tag in _several(tags)} for tags in (accept, reject))
        if both := accepted & rejected:
            raise UsageError(f"{min(both)!r} cannot be both accepted and rejected.")
        with self._index() as index:
            suggested = marks.suggested_tags(index, number)
        if unknown := (accepted | rejected) - {*suggested, *before.accepted_tags, *before.rejected_tags}:
            offered = ", ".join(suggested) or "none"
            raise UsageError(f"{min(unknown)!r} is not suggested for this session. Its suggested tags: {offered}.")
        with marks.editing(self.root, [number]) as db:
            if reset:
                marks.clear_corrections(db, number)
            marks.set_tags(db, number, accepted, "accepted")
            marks.set_tags(db, number, rejected, "rejected")
            if summary is not None:
                marks.set_mark(db, number, "summary", clean_text(summary, "summary"))
        return self.annotations(session)

    def note(self, session: str, text: str, *, message: str | None = None, written_by: str = "user") -> "Note":
        """Add a note to a session, or to one of its messages. Search finds it at once."""
        from ...archive.annotations import notes

        with self._index() as db:
            number = find_session(db, session)
            about = None if message is None else find_message(db, message, number)
        return notes.add(self.root, number, about, text, written_by)

    def notes(self, session: str | None = None) -> "list[Note]":
        """The notes of one session or of all, oldest first."""
        from ...archive.annotations import notes

        return notes.notes_of(self.root, None if session is None else self._session_number(session))

    def edit_note(self, note_id: str, text: str) -> "Note":
        """Replace a note's text. An unambiguous prefix of its id will do."""
        from ...archive.annotations import notes

        return notes.edit(self.root, note_id, text)

    def remove_note(self, note_id: str) -> "Note":
        """Delete a note, and return it."""
        from ...archive.annotations import notes

        return notes.remove(self.root, note_id)

    def cite(self, message: str, block: int | None = None) -> "Citation":
        """A lasting reference to `blocks[block]` of a message; by default its first prose. Nothing is written."""
        from ...archive.annotations import citations

        with self._index() as db:
            return citations.cite(db, find_message(db, message), block)

    def citations(self, message: str) -> "list[Citation]":
        """A citation for each block of a message."""
        from ...archive.annotations import citations

        with self._index() as db:
            return citations.citations_of(db, find_message(db, message))

    def resolve_citation(self, citation: str) -> "Citation":
        """The cited block, with the text that it had when it was cited."""
        from ...archive.annotations import citations

        with self._index() as db:
            return citations.resolve(db, citation)

    def record_context_receipt(
        self,
        topic: str,
        citations: Iterable[str],
        *,
        budget_tokens: int,
        used_tokens: int,
        left_out: int = 0,
        client: str | None = None,
    ) -> str:
        """Record that a context pack was delivered, for the `context_receipts` view. Returns the receipt's id."""
        from ...archive.annotations.citations import record_receipt, resolve

        with self._index() as db:
            cited = [resolve(db, citation) for citation in citations]
        return record_receipt(self.root, topic, cited, client, budget_tokens, used_tokens, left_out)

    def _session_number(self, session: str) -> int:
        with self._index() as db:
            return find_session(db, session)

    def _mark(self, session: str, mark: Literal["star", "title", "summary"], value: object) -> "Annotations":
        from ...archive.annotations import marks

        number = self._session_number(session)
        with marks.editing(self.root, [number]) as db:
            marks.set_mark(db, number, mark, value)
        return self.annotations(session)
