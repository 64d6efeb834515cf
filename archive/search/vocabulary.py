"""The words that the archive holds: their other forms, the identifiers that contain them, and their misspellings."""

import json
import re
from collections.abc import Iterator
from functools import cached_property

from Stemmer import Stemmer

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
MAX_WORD = 24
MAX_VARIANTS = 16  # Of each kind, for one word. Each is a lookup in the search index.
_SHORTEST_CORRECTED = 4
_SHORTEST_WITH_ANY_SLIP = 7
_SHORTEST_WITH_TWO_TYPOS = 9
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_SOUND_ALIKE = ("aeiouy", "csz", "ck")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def parts_of(identifier: str) -> list[str]:
    """`parseHTTPReply` has the parts parse, http and reply."""
    return [part.lower() for part in _PART.findall(identifier)]


class Vocabulary:
    """`db` has search.db attached. Words are given and returned in lower case."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._stem = Stemmer("english", 0).stemWord

    def forms(self, word: str) -> list[str]:
        """The words with the same stem: `retries` and `retrying` for `retry`."""
        stem = self._stem(word)
        start = stem[:-1] if len(stem) > 3 else stem  # A stem's last letter may be in no form of it.
        nearby = self._db.execute(SQL["words_starting"], {"start": start})
        forms = [other for (other,) in nearby if self._stem(other) == stem]
        return sorted(forms, key=len)[:MAX_VARIANTS]

    def is_in_identifier(self, letters: str) -> bool:
        _, lowered = self._identifiers
        return letters in lowered

    def identifiers_with(self, parts: str, *, may_be_cut: bool) -> list[str]:
        """The identifiers that have these joined parts among theirs. With `may_be_cut`, the last may be unfinished."""
        names, lowered = self._identifiers
        found = set()
        for start in _occurrences(lowered, parts):
            end = start + len(parts)
            if _is_boundary(names, start) and (may_be_cut or _is_boundary(names, end)):
                found.add(lowered[lowered.rindex(" ", 0, start) + 1 : lowered.index(" ", end)])
        return sorted(found, key=lambda name: (len(name), name))[:MAX_VARIANTS]

    def one_slip_from(self, word: str) -> list[str]:
        """The plain words that are one slip of the keyboard away. This looks them up, and so is quick."""
        if not _SHORTEST_CORRECTED <= len(word) <= MAX_WORD:
            return []
        known = self._db.execute(SQL["words_among"], {"words": json.dumps(_edits(word))})
        return [other for (other,) in known if other != word and _is_likely_slip(word, other)][:MAX_VARIANTS]

    def slips_from(self, word: str) -> list[str]:
        """The words and identifiers that are fewest slips away, if any are near. This compares it with them all."""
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


def _edits(word: str) -> list[str]:
    """Spell the word with one letter left out, added or replaced, or with two changing places."""
    edits = []
    for place in range(len(word) + 1):
        start = word[:place]
        rest = word[place:]
        edits += [start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:]]
        edits += [start + letter + end for letter in _LETTERS for end in (rest, rest[1:])]
    return edits


def _is_likely_slip(typed: str, meant: str) -> bool:
    """Most short words are one letter away from another word: `flask` is no slip for `flash`."""
    if sorted(typed) == sorted(meant):
        return True
    if typed[0] != meant[0]:
        return False
    if len(typed) != len(meant) or len(typed) >= _SHORTEST_WITH_ANY_SLIP:
        return True
    one, other = next(pair for pair in zip(typed, meant, strict=True) if len(set(pair)) == 2)
    if one + one in typed and other + other in meant:  # The wrong letter was doubled.
        return True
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
