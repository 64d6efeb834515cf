"""A few words around a match, with the places to highlight."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate, islice
from unicodedata import normalize

from .normalizer import PLUS_PLUS, SHARP, fold
from .query import Term

WIDTH, _LEAD = 180, 50
_SPELLINGS = {PLUS_PLUS: r"\+\+", SHARP: "#"}
_NOT_SHOWN = re.compile(r"(?:\x1b\[[0-9;]*[A-Za-z]|[\s\x00-\x1f\x7f-\x9f])+")
Span = tuple[int, int]


def _pattern(terms: list[Term]) -> re.Pattern[str]:
    def one(term: Term) -> str:
        phrase = r"[\W_]*".join(_SPELLINGS.get(token) or re.escape(token) for token in term.tokens)
        end = r"[^\W_]*" if term.is_prefix else "" if term.tokens[-1] in _SPELLINGS else r"(?![^\W_])"
        return rf"(?<![^\W_]){phrase}{end}"

    return re.compile("|".join(f"({one(term)})" for term in terms), re.I)


def _folded(text: str) -> tuple[str, Callable[[Span], Span]]:
    """The text as it is indexed, and a way back from places in that to places in the text."""
    if text.isascii() or all(fold(c) == c for c in set(text) if c > "\x7f"):
        return text, lambda span: span
    parts = [c if c <= "\x7f" else fold(c) for c in text]
    ends = list(accumulate(map(len, parts)))
    return "".join(parts), lambda span: (bisect_right(ends, span[0]), bisect_left(ends, span[1]) + 1)


def snippet(text: str, terms: list[Term]) -> tuple[str, list[Span]]:
    """The stretch that shows the most different terms."""
    pattern = _pattern(terms)
    text = normalize("NFC", text)
    folded, back = _folded(text)
    matches = list(islice(pattern.finditer(folded), 60))
    best = max(
        matches,
        key=lambda m: len({n.lastindex for n in matches if 0 <= n.start() - m.start() < WIDTH - _LEAD}),
        default=None,
    )
    at = back(best.span())[0] if best else 0
    before = _NOT_SHOWN.sub(" ", text[max(at - 4 * _LEAD, 0) : at]).lstrip()
    if len(before) > _LEAD or at > 4 * _LEAD:
        before = "…" + before[-_LEAD:].split(" ", 1)[-1]
    shown = before + _NOT_SHOWN.sub(" ", text[at : at + 4 * WIDTH]).rstrip()
    if len(shown) > WIDTH or at + 4 * WIDTH < len(text):
        shown = shown[:WIDTH].rstrip() + "…"
    folded, back = _folded(shown)
    return shown, [back(match.span()) for match in pattern.finditer(folded)]
