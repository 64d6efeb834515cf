"""The words that the archive holds: their other forms, the identifiers that contain them, and their misspellings."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from Stemmer import Stemmer

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
MAX_WORD = 24
MAX_IDENTIFIER = 80
MAX_VARIANTS = 16  # Of each kind, for one word. Each is a lookup in the search index.
_SHORTEST_CORRECTED = 4
_SHORTEST_WITH_ANY_SLIP = 7
_SHORTEST_WITH_TWO_TYPOS = 9
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_SOUND_ALIKE = ("aeiouy", "csz", "ck")
_SEPARATORS_TO_SPACES = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


class Collector:
    """Gathers the distinct words of a batch."""

    def __init__(self) -> None:
        self._words: set[bytes] = set()

    def add(self, texts: Iterable[bytes]) -> None:
        for text in set(texts):
            self._words.update(text.translate(_SEPARATORS_TO_SPACES).split())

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


def _as_json(words: Sequence[bytes] | set[bytes], longest: int) -> str:
    return json.dumps([word.decode() for word in sorted(words) if len(word) <= longest])


def parts_of(identifier: str) -> list[str]:
    """`parseHTTPReply` has the parts parse, http and reply."""
    return [part.lower() for part in _PART.findall(identifier)]


class Vocabulary:
    """`db` has search.db attached. Words are given and returned in lower case."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._stem = Stemmer("english").stemWord

    def forms(self, word: str) -> list[str]:
        """The words with the same stem: `retries` and `retrying` for `retry`."""
        stem = self._stem(word)
        start = stem[:-1] if len(stem) > 3 else stem  # A stem's last letter may be in no form of it.
        nearby = self._db.execute(SQL["words_starting"], {"start": start})
        forms = [other for (other,) in nearby if self._stem(other) == stem]
        return sorted(forms, key=len)[:MAX_VARIANTS]

    def identifiers_with(self, parts: str, *, may_be_cut: bool) -> list[str]:
        """The identifiers that have these joined parts among theirs. With `may_be_cut`, the last may be unfinished."""
        names, lowered = self._identifiers
        found = set()
        for start in _occurrences(lowered, parts):
            end = start + len(parts)
            if _is_boundary(names, start) and (may_be_cut or _is_boundary(names, end)):
                found.add(lowered[lowered.rindex(" ", 0, start) + 1 : lowered.index(" ", end)])
        return sorted(found, key=lambda name: (len(name), name))[:MAX_VARIANTS]

    def spellings(self, word: str) -> list[str]:
        """The words and identifiers that are fewest slips of the keyboard away, if any are near."""
        if len(word) < _SHORTEST_CORRECTED:
            return []
        from rapidfuzz import distance, process  # It takes longer to load than most searches take.

        most = 2 if len(word) >= _SHORTEST_WITH_TWO_TYPOS else 1
        lengths = {"shortest": len(word) - most, "longest": len(word) + most}
        known = (scalar(self._db, SQL["words_of_length"], lengths) or "").split()
        near = process.extract(word, known, scorer=distance.OSA.distance, score_cutoff=most, limit=None)
        slips = {other: count for other, count, _ in near if count and _is_likely_slip(word, other)}
        fewest = min(slips.values(), default=0)
        return sorted(other for other, count in slips.items() if count == fewest)[:MAX_VARIANTS]

    @cached_property
    def _identifiers(self) -> tuple[str, str]:
        names = f" {scalar(self._db, SQL['identifiers']) or ''} "
        return names, names.lower()


def _is_likely_slip(typed: str, meant: str) -> bool:
    """Most short words are one letter away from another word: `flask` is no slip for `flash`."""
    if sorted(typed) == sorted(meant):
        return True
    if typed[0] != meant[0]:
        return False
    if len(typed) != len(meant) or len(typed) >= _SHORTEST_WITH_ANY_SLIP:
        return True
    one, other = next(pair for pair in zip(typed, meant, strict=True) if len(set(pair)) == 2)
    is_neighbour = one + other in _KEYBOARD or other + one in _KEYBOARD
    return is_neighbour or any({one, other} <= set(letters) for letters in _SOUND_ALIKE)


def _occurrences(text: str, wanted: str) -> Iterator[int]:
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + 1)


def _is_boundary(names: str, place: int) -> bool:
    """Whether one part of an identifier ends, or another starts, just before this place."""
    before = names[place - 1]
    here = names[place]
    if " " in (before, here) or before.isdigit() != here.isdigit():
        return True
    return here.isupper() and (before.islower() or names[place + 1].islower())
