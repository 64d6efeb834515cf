"""Gathering the distinct words of a batch, for the vocabulary."""

import json
from collections.abc import Iterable
from typing import Any

from ..normalizer import SEPARATORS_TO_SPACES
from ..store.generations import Connection
from ..store.statements import statements
from .vocabulary import MAX_WORD

SQL = statements(__file__)
MAX_IDENTIFIER = 80
_SPLIT_AT_ONCE = 1 << 20


class Collector:
    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._size = 0
        self._found: list[Any] = []  # Arrow arrays of words.

    def add(self, texts: list[bytes]) -> None:
        self._texts += texts
        self._size += sum(map(len, texts))
        if self._size >= _SPLIT_AT_ONCE:
            self._found.append(_distinct_words(self._take_text()))

    def save(self, search: Connection) -> None:
        plain = set()
        identifiers = []
        for word in self._words():
            if not (word.islower() or word.istitle() or word.isupper() or word.isdigit()):
                identifiers.append(word)
            elif word.isalpha():
                plain.add(word.lower())
        search.execute(SQL["add_plain_words"], {"words": _as_json(plain, MAX_WORD)})
        search.execute(SQL["add_identifiers"], {"names": _as_json(identifiers, MAX_IDENTIFIER)})

    def _take_text(self) -> bytes:
        """Return the texts that wait, with nothing but ASCII words and spaces."""
        text = b" ".join(self._texts).translate(SEPARATORS_TO_SPACES)
        self._texts = []
        self._size = 0
        return text

    def _words(self) -> set[str]:
        if not self._found:
            return set(self._take_text().decode().split())
        import pyarrow as pa

        self._found.append(_distinct_words(self._take_text()))
        return set(filter(None, pa.chunked_array(self._found).unique().to_pylist()))


def _distinct_words(text: bytes) -> Any:
    """Arrow takes half of Python's time for this. It is slow to load, so a small batch does without."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.ascii_split_whitespace(pa.array([text]).view(pa.string())).values.unique()


def _as_json(words: Iterable[str], longest: int) -> str:
    return json.dumps([word for word in sorted(words) if len(word) <= longest])
