"""From what a user types to an FTS5 expression. Nothing that can be typed is a syntax error."""

import re
from typing import NamedTuple

from ..errors import UsageError
from .normalizer import searchable

MAX_CHARACTERS = 20_000
MAX_TERMS = 200
MAX_WORDS = 500  # In all its terms. Each word of a phrase costs as much as a term does.
TOKEN = re.compile(r"(?:[^\W_]|[\ue000-\ue002])+")
_TERM = re.compile(r'"([^"]*)"(\*?)|\S+')


class Term(NamedTuple):
    tokens: tuple[str, ...]
    is_prefix: bool

    def __str__(self) -> str:
        return f'"{" ".join(self.tokens)}"{"*" * self.is_prefix}'


class Query(NamedTuple):
    expression: str  # Empty if the query has no word in it.
    wanted: list[Term]


def parse_query(text: str) -> Query:
    """As in FTS5, NOT binds tightest and OR loosest. An operator with nothing to act on is a plain word."""
    check_length(text)
    pieces = [(found[0], term) for found in _TERM.finditer(text) if (term := _term(found)).tokens]
    groups: list[tuple[list[Term], list[Term]]] = [([], [])]
    negate = False
    for number, (typed, term) in enumerate(pieces):
        wanted, unwanted = groups[-1]
        is_operator = number + 1 < len(pieces) and not negate
        if is_operator and typed == "OR" and wanted:
            groups.append(([], []))
        elif is_operator and typed == "NOT" and (wanted or number + 2 < len(pieces)):
            negate = True
        elif not (is_operator and typed == "AND" and wanted):
            (unwanted if negate else wanted).append(term)
            negate = False
    parts = [
        f"(({' '.join(map(str, dict.fromkeys(wanted)))}){f' NOT ({_any(unwanted)})' if unwanted else ''})"
        for wanted, unwanted in groups
        if wanted
    ]
    expression = " OR ".join(dict.fromkeys(parts))
    phrases = expression.split('"')[1::2]
    if len(phrases) > MAX_TERMS or sum(len(phrase.split()) for phrase in phrases) > MAX_WORDS:
        raise UsageError(f"A query can have {MAX_TERMS} words or phrases at most, and {MAX_WORDS} words in all.")
    return Query(expression, list(dict.fromkeys(term for wanted, _ in groups for term in wanted)))


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"A query can have {MAX_CHARACTERS:,} characters at most.")


def _any(terms: list[Term]) -> str:
    return " OR ".join(map(str, terms))


def _term(found: re.Match[str]) -> Term:
    words = found[0] if found[1] is None else found[1]
    tokens = TOKEN.findall(searchable(words.encode("utf-8", "replace").decode()).lower())
    return Term(tuple(tokens), found[0].endswith("*"))
