"""Gathering the distinct words of a batch, for the vocabulary."""

import json
from collections.abc import Iterable

from ..normalizer import SEPARATORS_TO_SPACES
from ..store.generations import Connection
from ..store.statements import statements
from .vocabulary import MAX_WORD

SQL = statements(__file__)
MAX_IDENTIFIER = 80
_SPLIT_AT_ONCE = 16 << 10  # The words of a longer text would not stay in the processor's caches.


class Collector:
    def __init__(self) -> None:
        self._words: set[bytes] = set()

    def add(self, texts: list[bytes]) -> None:
        text = b" ".join(texts).translate(SEPARATORS_TO_SPACES)
        start = 0
        while start < len(text):
            end = text.find(b" ", start + _SPLIT_AT_ONCE)
            if end < 0:
                end = len(text)
            self._words.update(text[start:end].split())
            start = end

    def save(self, search: Connection) -> None:
        plain = set()
        identifiers = []
        for word in self._words:
            if not (word.islower() or word.istitle() or word.isupper() or word.isdigit()):
                identifiers.append(word)
            elif word.isalpha():
                plain.add(word.lower())
        search.execute(SQL["add_plain_words"], {"words": _as_json(plain, MAX_WORD)})
        search.execute(SQL["add_identifiers"], {"names": _as_json(identifiers, MAX_IDENTIFIER)})


def _as_json(words: Iterable[bytes], longest: int) -> str:
    return json.dumps([word.decode() for word in sorted(words) if len(word) <= longest])
