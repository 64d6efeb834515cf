"""Deciding what of a file to keep out of the archive.

A file that is a forgotten session's alone is dropped. In a shared one its records become spaces, so no offset moves.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from ...schemas.settings import MIB
from ..parse.content import Content, text_from
from ..parse.cursors import Cursor
from ..parse.framing import encoding_of
from . import spans
from .ownership import END, Survey
from .spans import Span
from .traces import Traces

# A record that is too large to index is still parsed here, to learn whose it is.
LEAST_CAP = 256 * MIB


class Redaction(NamedTuple):
    drops_file: bool
    blanks: list[Span]  # In order, as offsets of the file's own bytes.
    space: bytes = b" "
    open_from: int = END  # Where the first blank inside a record that is not finished starts.
    leaves_forgotten: bool = False  # Some records stay, as another session cannot be read without them.
    blanked_titles: frozenset[int] = frozenset()  # Those of the survey's `stray_titles` that the blanks cover.

    def apply(self, piece: bytes, offset: int) -> tuple[bytes, bytes | None]:
        """Return the piece with its blanks and, if it has any, the hash of the source file's own bytes."""
        blanked = spans.blanked(piece, offset, self.blanks, self.space)
        # An unfinished record may prove to be another session's. With no hash, the finished file is a new version.
        if blanked == piece or offset + len(piece) > self.open_from:
            return blanked, None
        return blanked, sha256(piece).digest()

    def applied_to(self, content: Content) -> Content:
        def read(offset: int) -> Iterator[bytes]:
            for block in content.read(offset):
                yield spans.blanked(block, offset, self.blanks, self.space)
                offset += len(block)

        return content._replace(read=read)


DROP = Redaction(True, [])


def redaction_of(
    known: Traces,
    content: Content,
    cap: int,
    *,
    presumed: bool = False,
    cursor: Cursor | None = None,
    may_drop: bool = True,
) -> Redaction | None:
    """Decide what of the file goes. Returns None if it has nothing forgotten.

    A `presumed` file is a forgotten session's unless it shows otherwise.
    Without `may_drop`, only the records that are known to be a forgotten session's go.
    """
    cap = max(cap, LEAST_CAP)
    survey = Survey(known, content, cap, cursor)
    if may_drop and content.version is None and cursor is None and survey.is_renamed_copy(presumed):
        return DROP
    choices = _choices(survey, presumed, may_drop)
    if choices is None:
        if survey.owner:
            known.learn_openings(survey.openings, survey.owner)
        return DROP
    if not choices[0] and not survey.has_unwanted:
        return None
    for choice in choices:
        redaction = _blanking(content, choice, survey.unfinished_from)
        after = Survey(known, redaction.applied_to(content), cap, cursor)
        if after.survivors == survey.survivors:  # Otherwise another session would lose something.
            blanked_titles = frozenset(survey.stray_titles - after.stray_titles)
            return redaction._replace(leaves_forgotten=after.has_unwanted, blanked_titles=blanked_titles)
    return Redaction(False, [], leaves_forgotten=True)


def _choices(survey: Survey, presumed: bool, may_drop: bool) -> list[list[Span]] | None:
    """List what could be blanked, the most thorough first. None if the whole file goes."""
    until = survey.inherited_until
    is_forgotten = (survey.has_forgotten and not survey.has_unread) or (presumed and not survey.has_forgotten)
    if may_drop and is_forgotten and not survey.shared:
        if not until and not survey.titles:
            return None
        if survey.has_forgotten and not survey.in_array:
            return [list(spans.all_but([(0, until), *survey.titles], END))]
    # A parser carries state, so a fork's history is kept from the file's start.
    own = survey.own_records(until) + survey.damaged
    mentions = []
    if survey.has_forgotten and not survey.in_array:
        mentions = [(start, end) for start, end in survey.mentions if start >= until]
    echoes = [(start, end) for start, end in survey.echoes if start >= until]
    choices = [
        own + survey.parts + echoes + mentions,
        own + survey.parts + echoes,
        own + survey.parts,
        own,
        survey.own_records(survey.repeated_until),  # The last resort keeps what a fork in the same file repeats.
    ]
    return [choice for number, choice in enumerate(choices) if choice not in choices[:number]]


def _blanking(content: Content, wanted: list[Span], unfinished_from: int) -> Redaction:
    blanks = spans.merged(wanted)
    closed = sum(end <= unfinished_from for _, end in blanks if end != END)
    space = b" "
    first = content.first_bytes()
    encoding = encoding_of(first)
    if encoding is not None:
        encoding, mark = spans.exact_encoding(first, encoding)
        blanks = spans.as_stored(blanks, text_from(content, 0), encoding, mark)
        space = " ".encode(encoding)
    open_from = min((start for start, _ in blanks[closed:]), default=END)
    return Redaction(False, blanks, space, open_from)
