"""Text with its secrets replaced.

Rules know a secret only when it is whole, and often only by the name beside it. A title, a preview or SQL's
`left()` cuts it, and a later command repeats it bare. So pieces of the archive's known secrets are masked too.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from threadkeep.archive.sharing.detection import Span, find_secrets, merged, without_colours

T = TypeVar("T")
PIECE = 8
_DENSE_UP_TO = 256  # Of a longer secret, the pieces are kept end to end and not at every place.
_RUN = re.compile(rf"[!#-&*+\-./0-9=?-Z^_a-z~]{{{PIECE},}}")
_KEY_CHARACTERS = re.compile(r"[A-Za-z0-9+/_-]*")
# Words and numbers seldom change between letters and digits, or go up to a capital. Random text often does.
_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_PASSWORDS = ("password", "url-password", "generic-credential-uri")
_ORDINARY = re.compile(r"[0-9]+|.[a-z/]+|.*[-_.].*")


def labelled(name: object, value: str) -> tuple[str, int]:
    """A field as the rules expect to see it, and where its value starts. {"password": …} says what its value is."""
    lead = f'{str(name)[-40:]}="' if name else ""
    return f'{lead}{value}"' if lead else value, len(lead)


def _tells(piece: str, of_random_text: bool, of_password: bool) -> bool:
    """Whether a piece of a secret is unlikely to turn up for any other reason."""
    changes = len(_CHANGE.findall(piece))
    if changes and of_password and any(map(str.isdigit, piece)):
        return True
    return len(set(piece)) > 4 and (changes >= 2 or (of_random_text and not _ORDINARY.fullmatch(piece)))


class Masker:
    def __init__(self) -> None:
        self._pieces: dict[str, str] = {}
        self._places = lru_cache(50_000)(self._places_in)

    def learn(self, secrets: Iterable[tuple[str, str]]) -> None:
        """Each is a secret and its kind. A piece that could be an ordinary word or number is left out."""
        for secret, kind in secrets:
            for run in _RUN.findall(secret):
                last = len(run) - PIECE
                is_random = len(run) >= 3 * PIECE and len(_CHANGE.findall(run)) >= len(run) / 4
                for at in (*range(0, last, 1 if len(secret) <= _DENSE_UP_TO else PIECE), last):
                    piece = run[at : at + PIECE]
                    if _tells(piece, is_random, kind in _PASSWORDS):
                        self._pieces.setdefault(piece.lower(), kind)
            self._places.cache_clear()

    def text(self, text: str, name: object = None) -> str:
        text = without_colours(text)
        shown, lead = labelled(name, text)
        spans = [Span(max(s.start - lead, 0), s.end - lead, s.kind) for s in find_secrets(shown) if s.end > lead]
        parts, at = [], 0
        for start, end, kind in merged([*spans, *self._known(text, spans)]):
            parts += [text[at:start], f"[masked: {kind}]"]
            at = end
        return "".join([*parts, text[at:]])

    def value(self, value: T, name: object = None) -> T:
        """A copy of a result, a mapping or a list, with every string in it masked."""
        masked: Any = value
        if isinstance(value, str):
            masked = self.text(value, name)
        elif isinstance(value, BaseModel):
            masked = value.model_copy(update={field: self.value(item) for field, item in value})
        elif isinstance(value, dict):
            masked = {self.value(key): self.value(item, key) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            masked = (list if isinstance(value, list) else tuple)(self.value(item, name) for item in value)
        return cast(T, masked)

    def _known(self, text: str, whole: list[Span]) -> Iterator[Span]:
        """Known pieces, in the stretches between the secrets that the rules found."""
        edges = [0, *(edge for span in whole for edge in span[:2]), len(text)] if self._pieces else []
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            for run in _RUN.finditer(text, start, end):
                for place in (self._places if len(run[0]) < 200 else self._places_in)(run[0]):
                    yield Span(run.start() + place.start, run.start() + place.end, place.kind)

    def _places_in(self, run: str) -> list[Span]:
        lowered, backwards, places, at = run.lower(), run[::-1], [], 0
        while at <= len(run) - PIECE:
            if kind := self._pieces.get(lowered[at : at + PIECE]):
                # The key characters on both sides go too: they are the secret's pieces that were not kept.
                before, after = _KEY_CHARACTERS.match(backwards, len(run) - at), _KEY_CHARACTERS.match(run, at + PIECE)
                assert before and after
                places.append(Span(at - len(before[0]), after.end(), kind))
                at = max(at, after.end() - PIECE)
            at += 1
        return places
