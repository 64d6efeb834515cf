"""Reading and changing what the user has put on one session: tags, a star, a title and corrections.

Each function takes the session's id, the provider's id or a prefix, and returns the marks as they then are.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ...schemas.annotations import Annotations, TagCount
from ..errors import UsageError
from ..store.generations import Connection
from ..store.lookup import find_session
from . import marks, notes
from .checks import clean_line, clean_tag, clean_text


def annotations_of(root: Path, index: Connection, name: str) -> Annotations:
    session = find_session(index, name)
    fields = marks.marks_of(root, session, marks.suggested_tags(index, session))
    return Annotations(**fields, notes=notes.notes_of(root, session))


def tag_counts(root: Path) -> list[TagCount]:
    return [TagCount(tag=tag, sessions=sessions) for tag, sessions in marks.tag_counts(root)]


def tag(root: Path, index: Connection, name: str, tags: Iterable[str]) -> Annotations:
    session = find_session(index, name)
    with marks.editing(root, [session]) as db:
        marks.set_tags(db, session, tags, "user")
    return annotations_of(root, index, name)


def untag(root: Path, index: Connection, name: str, tags: Iterable[str]) -> Annotations:
    session = find_session(index, name)
    with marks.editing(root) as db:
        marks.remove_tags(db, session, tags)
    return annotations_of(root, index, name)


def star(root: Path, index: Connection, name: str, starred: bool) -> Annotations:
    return _set_mark(root, index, name, "star", starred)


def rename(root: Path, index: Connection, name: str, title: str | None) -> Annotations:
    if title is not None:
        title = clean_line(title, "title")
    return _set_mark(root, index, name, "title", title)


def correct(
    root: Path,
    index: Connection,
    name: str,
    *,
    accept: str | Iterable[str],
    reject: str | Iterable[str],
    summary: str | None,
    reset: bool,
) -> Annotations:
    """Accept or reject suggested tags and replace the summary, in one transaction."""
    session = find_session(index, name)
    accepted = _clean_tags(accept)
    rejected = _clean_tags(reject)
    in_both = accepted & rejected
    if in_both:
        raise UsageError(f"{min(in_both)!r} cannot be both accepted and rejected.")

    before = annotations_of(root, index, name)
    suggested = marks.suggested_tags(index, session)
    unknown = (accepted | rejected) - {*suggested, *before.accepted_tags, *before.rejected_tags}
    if unknown:
        offered = ", ".join(suggested) or "none"
        raise UsageError(f"{min(unknown)!r} is not suggested for this session. Its suggested tags: {offered}.")

    with marks.editing(root, [session]) as db:
        if reset:
            marks.clear_corrections(db, session)
        marks.set_tags(db, session, accepted, "accepted")
        marks.set_tags(db, session, rejected, "rejected")
        if summary is not None:
            marks.set_mark(db, session, "summary", clean_text(summary, "summary"))
    return annotations_of(root, index, name)


def _clean_tags(tags: str | Iterable[str]) -> set[str]:
    if isinstance(tags, str):
        return {clean_tag(tags)}
    return set(map(clean_tag, tags))


def _set_mark(
    root: Path,
    index: Connection,
    name: str,
    mark: Literal["star", "title"],
    value: object,
) -> Annotations:
    session = find_session(index, name)
    with marks.editing(root, [session]) as db:
        marks.set_mark(db, session, mark, value)
    return annotations_of(root, index, name)
