"""A few words around a match, with the places to highlight."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from ..normalizer import PLUS_PLUS, SHARP, fold
from .query import Term

WIDTH = 180
_LEAD = 50  # How much is shown before the first match.
_MATCHES_WEIGHED = 20  # Of each term.
_SPELLINGS = {PLUS_PLUS: "++", SHARP: "#"}
_NOT_SHOWN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f](?:(?<=\x1b)\[[0-9;]*[A-Za-z])?")
_NOT_ASCII = re.compile(r"[^\0-\x7f→]")  # Claude Code puts the arrow on every line of a file that it reads.
_BETWEEN_WORDS = re.compile(r"[\W_]*")
_REST_OF_WORD = re.compile(r"[^\W_]*")
Span = tuple[int, int]  # A start and an end.


class _Change(NamedTuple):
    """Where a character that is indexed in another form lies in the folded text, and in the text."""

    folded_start: int
    folded_end: int
    start: int
    end: int


class Snippets:
    """Cuts snippets for one query."""

    def __init__(self, terms: list[Term]) -> None:
        self._words = {term: [_SPELLINGS.get(token, token) for token in term.tokens] for term in terms}

    def cut(self, text: str) -> tuple[str, list[Span]]:
        """Return the stretch that shows the most of the query, and its highlights."""
        text = normalize("NFC", text)
        start = self._best_start(text)
        before = _one_line(text[max(start - 4 * _LEAD, 0) : start]).lstrip()
        if len(before) > _LEAD or start > 4 * _LEAD:
            before = "…" + before[-_LEAD:].split(" ", 1)[-1]
        shown = before + _one_line(text[start : start + 4 * WIDTH]).rstrip()
        if len(shown) > WIDTH or start + 4 * WIDTH < len(text):
            shown = shown[:WIDTH].rstrip() + "…"
        highlights: list[Span] = []
        for span, _ in self._matches(shown):
            if not highlights or span[0] >= highlights[-1][1]:
                highlights.append(span)
        return shown, highlights

    def _best_start(self, text: str) -> int:
        matches = self._matches(text)
        starts = [start for (start, _), _ in matches]

        def words_shown(start: int) -> int:
            within = matches[bisect_left(starts, start) : bisect_left(starts, start + WIDTH - _LEAD)]
            return sum(len(term.tokens) for term in {term for _, term in within})

        return max(starts, key=words_shown, default=0)

    def _matches(self, text: str) -> list[tuple[Span, Term]]:
        """In the order of the text, and of two that start together, the longer first."""
        folded, unfold = _folded(text)
        found = [
            (unfold(span), term)
            for term, words in self._words.items()
            if words[0] in folded
            for span in islice(_spans(folded, words, term.is_prefix), _MATCHES_WEIGHED)
        ]
        return sorted(found, key=lambda match: (match[0][0], -match[0][1]))


def snippet(text: str, terms: list[Term]) -> tuple[str, list[Span]]:
    return Snippets(terms).cut(text)


def _one_line(text: str) -> str:
    """Make one space of each run of white space, control characters and colour codes."""
    guarded = f"|{_NOT_SHOWN.sub(' ', text)}|"  # The bars keep a space at either end.
    return " ".join(guarded.split())[1:-1]


def _spans(folded: str, words: list[str], is_prefix: bool) -> Iterator[Span]:
    """Find where the words follow one another. Compiling a pattern for each term would take longer than this."""
    first, *others = words
    may_run_on = words[-1] in _SPELLINGS.values()
    start = folded.find(first)
    while start >= 0:
        end = None if folded[start - 1 : start].isalnum() else _end_of(others, folded, start + len(first))
        if end and is_prefix:
            end = _past(_REST_OF_WORD, folded, end)
        if end and (may_run_on or not folded[end : end + 1].isalnum()):
            yield start, end
        start = folded.find(first, start + len(first))


def _end_of(words: list[str], folded: str, place: int) -> int | None:
    """Return where these words end, if they come next after this place."""
    for word in words:
        if not folded.startswith(word, place):
            place = _past(_BETWEEN_WORDS, folded, place)
            if not folded.startswith(word, place):
                return None
        place += len(word)
    return place


def _past(pattern: re.Pattern[str], text: str, place: int) -> int:
    found = pattern.match(text, place)
    return found.end() if found else place


def _folded(text: str) -> tuple[str, Callable[[Span], Span]]:
    """Return the text as it is indexed, and a way back from places in that to places in the text."""
    if text.isascii():
        return text.lower(), lambda span: span
    parts = []
    changes = [_Change(0, 0, 0, 0)]
    for found in _NOT_ASCII.finditer(text):
        plain = fold(found[0])
        if plain != found[0]:
            last = changes[-1]
            parts += [text[last.end : found.start()], plain]
            folded_start = last.folded_end + found.start() - last.end
            changes.append(_Change(folded_start, folded_start + len(plain), found.start(), found.end()))
    parts.append(text[changes[-1].end :])
    folded_starts = [change.folded_start for change in changes]

    def place_of(folded_place: int) -> int:
        change = changes[bisect_right(folded_starts, folded_place) - 1]
        return change.start if folded_place < change.folded_end else change.end + folded_place - change.folded_end

    return "".join(parts).lower(), lambda span: (place_of(span[0]), place_of(span[1] - 1) + 1)
