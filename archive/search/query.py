"""From what a user types to an FTS5 expression. Nothing that can be typed is a syntax error."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..errors import UsageError
from ..normalizer import tokens_of

MAX_CHARACTERS = 20_000
MAX_TERMS = 200
MAX_WORDS = 500  # In all its terms. Each word of a phrase costs as much as a term does.
MAX_LOOSENED = 24  # A query of more words or phrases was pasted, and is taken as it is.
SHORTEST_PASTED = 4  # Words.
_QUOTED = re.compile(r'"[^"]*"')
_TERM = re.compile(rf"{_QUOTED.pattern}\*?|\S+")


class Term(NamedTuple):
    """Words that must follow one another."""

    tokens: tuple[str, ...]
    is_prefix: bool = False

    @property
    def is_word(self) -> bool:
        return len(self.tokens) == 1 and not self.is_prefix

    def __str__(self) -> str:
        phrase = f'"{" ".join(self.tokens)}"'
        return f"{phrase}*" if self.is_prefix else phrase


class Piece(NamedTuple):
    """One word or quoted phrase, as it was typed."""

    typed: str
    term: Term

    @property
    def is_strict(self) -> bool:
        return self.term.is_prefix or _QUOTED.fullmatch(self.typed) is not None


class _Group(NamedTuple):
    """What stands between two ORs."""

    wanted: list[Piece]
    unwanted: list[Piece]

    def __str__(self) -> str:
        required = " ".join(dict.fromkeys(str(piece.term) for piece in self.wanted))
        if not self.unwanted:
            return f"({required})"
        return f"(({required}) NOT {any_of(piece.term for piece in self.unwanted)})"


class Query(NamedTuple):
    expression: str  # Matches the messages that hold the query exactly. Empty if it has no word in it.
    groups: list[_Group]
    pieces: list[Piece]  # What is wanted, in the order typed.
    may_be_loosened: bool
    pasted: Term | None  # All of it as one phrase, as a line that was pasted would be.

    @property
    def wanted(self) -> list[Term]:
        return list(dict.fromkeys(piece.term for piece in self.pieces))

    def is_met(self, has: Callable[[Term], bool]) -> bool:
        """Whether a text matches exactly, given which terms it has."""
        return any(
            all(has(piece.term) for piece in group.wanted) and not any(has(piece.term) for piece in group.unwanted)
            for group in self.groups
        )


def parse_query(text: str) -> Query:
    """Parse a query. As in FTS5, NOT binds tightest and OR loosest."""
    check_length(text)
    pieces = [piece for piece in map(_piece, _TERM.finditer(text)) if piece.term.tokens]
    groups = _groups(pieces)
    expression = " OR ".join(dict.fromkeys(map(str, groups)))
    phrases = expression.split('"')[1::2]
    if len(phrases) > MAX_TERMS or sum(len(phrase.split()) for phrase in phrases) > MAX_WORDS:
        raise UsageError(f"A query can have {MAX_TERMS} words or phrases at most, and {MAX_WORDS} words in all.")
    has_operators = len(groups) > 1 or any(group.unwanted for group in groups)
    wanted = list(dict.fromkeys(piece for group in groups for piece in group.wanted))
    may_be_loosened = not has_operators and len(wanted) <= MAX_LOOSENED
    return Query(expression, groups, wanted, may_be_loosened, _as_pasted(pieces, has_operators))


def _groups(pieces: list[Piece]) -> list[_Group]:
    """Apply the operators. One with nothing to act on is a plain word."""
    groups = [_Group([], [])]
    is_negated = False
    for number, piece in enumerate(pieces):
        group = groups[-1]
        following = len(pieces) - number - 1
        operator = piece.typed if following and not is_negated else None
        if operator == "OR" and group.wanted:
            groups.append(_Group([], []))
        elif operator == "NOT" and (group.wanted or following > 1):
            is_negated = True
        elif is_negated:
            group.unwanted.append(piece)
            is_negated = False
        elif operator != "AND" or not group.wanted:
            group.wanted.append(piece)
    return [group for group in groups if group.wanted]


def _as_pasted(pieces: list[Piece], has_operators: bool) -> Term | None:
    tokens = tuple(token for piece in pieces for token in piece.term.tokens)
    # In "NOT NULL constraint failed: users.id", the colon tells that NOT is no operator.
    if has_operators and not any(piece.typed.endswith(":") for piece in pieces):
        return None
    return Term(tokens) if len(pieces) > 1 and SHORTEST_PASTED <= len(tokens) <= MAX_WORDS else None


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"A query can have {MAX_CHARACTERS:,} characters at most.")


def any_of(terms: Iterable[Term]) -> str:
    return f"({' OR '.join(map(str, terms))})"


def _piece(found: re.Match[str]) -> Piece:
    typed = found[0]
    return Piece(typed, Term(tokens_of(typed), typed.endswith("*")))
