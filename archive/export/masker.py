"""Text with its secrets replaced.

Rules know a secret only when it is whole, and often only by the name beside it. A title, a preview or SQL's
`left()` cuts it, and a later command repeats it bare. So pieces of the archive's known secrets are masked too.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from os.path import commonprefix
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import BaseModel

from . import values
from .detector import find_secrets, merged, without_colours
from .labels import Span

T = TypeVar("T")
PIECE = 8
_SHORT = 100
_LONGEST_CACHED_RUN = 200
_DENSE_UP_TO = 256  # Of a longer secret, the pieces are kept end to end and not at every place.
_RUN = re.compile(rf"[!#-&*+\-./0-9=?-Z^_a-z~]{{{PIECE},}}")
_KEY_CHARACTERS = re.compile(r"[A-Za-z0-9+/_-]*")
_SEGMENT = re.compile(r"[A-Za-z0-9+/]+")
_SHORTEST_RANDOM_SEGMENT = 11
_ORDINARY = re.compile(r"[0-9]+|.[a-z/]+|[A-Z]+")  # A piece that could be a word or a number.
_PASSPHRASE = re.compile(r"[a-z]{16,}")  # Words run together, and longer than any ordinary one.
_SLUG = re.compile(r"[a-z0-9]+(?:[-./][a-z0-9]+)+")  # As branches, hosts and paths are named.


def labelled(name: object, value: str) -> tuple[str, int]:
    """Write a field as `name="value"`, which the rules know, and say where its value starts."""
    lead = f'{str(name)[-40:]}="' if name else ""
    return f'{lead}{value}"' if lead else value, len(lead)


class _Piece(NamedTuple):
    segment: str  # The generated part of a secret that it is from, in lower case.
    offset: int
    kind: str


def _pieces_of(secret: str, kind: str) -> Iterator[tuple[str, _Piece]]:
    """Yield stretches of its generated parts. A prefix of words, such as `e2e-test-`, turns up for other reasons."""
    step = 1 if len(secret) <= _DENSE_UP_TO else PIECE
    for segment in _SEGMENT.findall(secret):
        if len(segment) >= _SHORTEST_RANDOM_SEGMENT and values.is_random(segment):
            last = len(segment) - PIECE
            lowered = segment.lower()
            for offset in (*range(0, last, step), last):
                piece = segment[offset : offset + PIECE]
                if len(set(piece)) > 4 and not _ORDINARY.fullmatch(piece):
                    yield piece.lower(), _Piece(lowered, offset, kind)


def _is_cut_of(piece: _Piece, run: str, at: int) -> bool:
    """Whether the text around a known piece goes on as its secret does. Eight characters can agree by chance."""
    after = len(commonprefix([run[at:], piece.segment[piece.offset :]]))
    before = len(commonprefix([run[:at][::-1], piece.segment[: piece.offset][::-1]]))
    ends_with_text = not run[at + after : at + after + 1].isalnum()
    starts_with_text = before == piece.offset or not run[: at - before][-1:].isalnum()
    return before + after >= 2 * PIECE or (starts_with_text and ends_with_text)


def with_strings(value: T, change: Callable[[str, object], str], name: object = None) -> T:
    """Copy a result, a mapping or a list. `change` is given each string, and the name of its field."""
    changed: Any = value
    if isinstance(value, str):
        changed = change(value, name)
    elif isinstance(value, BaseModel):
        changed = value.model_copy(update={field: with_strings(item, change) for field, item in value})
    elif isinstance(value, dict):
        changed = {with_strings(key, change): with_strings(item, change, key) for key, item in value.items()}
    elif isinstance(value, list):
        changed = [with_strings(item, change, name) for item in value]
    elif isinstance(value, tuple):
        changed = tuple(with_strings(item, change, name) for item in value)
    return cast(T, changed)


class Masker:
    def __init__(self) -> None:
        self._pieces: dict[str, _Piece] = {}
        self._whole: dict[str, str] = {}  # Secrets of words and digits, which are known only when they are whole.
        # Ids, roles and the names of models and tools recur in every message.
        self._short_text = lru_cache(50_000)(self._masked)
        self._places = lru_cache(50_000)(self._places_in)

    def learn(self, secrets: Iterable[tuple[str, str]]) -> None:
        """Remember these (secret, kind) pairs. One that could be an ordinary word is masked only beside its label."""
        for secret, kind in secrets:
            pieces = dict(_pieces_of(secret, kind))
            self._pieces |= pieces
            is_distinct = values.could_be_password(secret) and not _SLUG.fullmatch(secret)
            if not pieces and (is_distinct or _PASSPHRASE.fullmatch(secret) or values.UUID.fullmatch(secret)):
                self._whole.setdefault(secret, kind)
            self._places.cache_clear()
            self._short_text.cache_clear()

    def text(self, text: str, name: object = None) -> str:
        return self._short_text(text, name) if len(text) < _SHORT else self._masked(text, name)

    def _masked(self, text: str, name: object) -> str:
        text = without_colours(text)
        shown, lead = labelled(name, text)
        spans = [Span(max(s.start - lead, 0), s.end - lead, s.kind) for s in find_secrets(shown) if s.end > lead]
        parts = []
        at = 0
        for start, end, kind in merged([*spans, *self._known(text, spans), *self._known_whole(text)]):
            parts += [text[at:start], f"[masked: {kind}]"]
            at = end
        return "".join([*parts, text[at:]])

    def value(self, value: T) -> T:
        """Copy a result, a mapping or a list, with every string in it masked."""
        return with_strings(value, self.text)

    def _known(self, text: str, whole: list[Span]) -> Iterator[Span]:
        """Find known pieces, in the stretches between the secrets that the rules found."""
        if not self._pieces:
            return
        starts = [0, *(span.end for span in whole)]
        ends = [*(span.start for span in whole), len(text)]
        for start, end in zip(starts, ends, strict=True):
            for run in _RUN.finditer(text, start, end):
                find_places = self._places if len(run[0]) < _LONGEST_CACHED_RUN else self._places_in
                for place in find_places(run[0]):
                    yield Span(run.start() + place.start, run.start() + place.end, place.kind)

    def _known_whole(self, text: str) -> Iterator[Span]:
        for secret, kind in self._whole.items():
            if secret in text:
                for found in re.finditer(rf"(?:(?<![A-Za-z0-9])|(?<= -p)){re.escape(secret)}(?![A-Za-z0-9])", text):
                    yield Span(*found.span(), kind)

    def _places_in(self, run: str) -> list[Span]:
        lowered = run.lower()
        backwards = run[::-1]
        places = []
        at = 0
        while at <= len(run) - PIECE:
            piece = self._pieces.get(lowered[at : at + PIECE])
            if piece and _is_cut_of(piece, lowered, at):
                # The key characters on both sides go too: they are the secret's pieces that were not kept.
                before = _KEY_CHARACTERS.match(backwards, len(run) - at)
                after = _KEY_CHARACTERS.match(run, at + PIECE)
                assert before and after
                places.append(Span(at - len(before[0]), after.end(), piece.kind))
                at = max(at, after.end() - PIECE)
            at += 1
        return places
