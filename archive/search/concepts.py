"""What each word of a query may stand for: its other forms, identifiers that contain it, or the word that was meant."""

from itertools import product

from .postings import Postings
from .query import Piece, Query, Term, any_of
from .stop_words import is_stop_word, telling
from .vocabulary import Vocabulary, parts_of

MAX_JOINED = 5  # Words that are tried as the parts of one identifier.
COMMON = 1000  # Messages.
RARE = 30  # Messages. A word in fewer is also looked for inside identifiers.
MOST_SLIPS = 2  # Messages. A word in no more than this may be misspelt there too.
_COMMONER = 3  # So many times as many messages must then have the other spelling.
_SHORTEST_PREFIX = 3
_WORDS_BETWEEN = 2
_FORMS_PAIRED = 3
_MOST_COUNTED = 10_000


class Concept:
    """One word of a query. A message holds it if it has any of the `terms`."""

    def __init__(self, piece: Piece) -> None:
        self.typed = piece.typed
        self.terms = [piece.term]
        self.is_required = piece.is_strict
        self.is_identifier = False
        self.correction: str | None = None
        self.joined_in: list[Term] = []  # Identifiers that have it beside a neighbouring word.
        self.docs: set[int] = set()

    @property
    def every_term(self) -> list[Term]:
        return list(dict.fromkeys(self.terms + self.joined_in))

    @property
    def expression(self) -> str:
        return any_of(self.every_term)

    def beside(self, following: "Concept") -> str:
        """An expression for where the two stand together, in a sentence or in an identifier."""
        # Each two forms are a pass over the index, which is quick only for words that are not common.
        count = _FORMS_PAIRED if max(len(self.docs), len(following.docs)) <= COMMON else 1
        pairs = product(self._main_forms(count), following._main_forms(count))
        near = [f"NEAR({first} {second}, {_WORDS_BETWEEN})" for first, second in pairs]
        shared = [str(name) for name in self.joined_in if name in following.joined_in]
        return " OR ".join(near + shared)

    def _main_forms(self, count: int) -> list[Term]:
        meant = _words([self.correction]) if self.correction else []
        return list(dict.fromkeys(meant + self.terms))[:count]


def concepts_of(query: Query, vocabulary: Vocabulary, postings: Postings) -> list[Concept]:
    pieces = telling(query.pieces)
    concepts = [Concept(piece) for piece in pieces]
    if query.may_be_loosened:
        for piece, concept in zip(pieces, concepts, strict=True):
            if _is_loose(piece):
                _loosen(concept, piece, vocabulary, postings)
        _add_joined(query.pieces, dict(zip(pieces, concepts, strict=True)), vocabulary)
    for concept in concepts:
        concept.docs = postings.docs(any_of(dict.fromkeys(concept.terms)))
        if concept.joined_in:
            concept.docs = concept.docs | postings.docs(any_of(concept.joined_in))
    return concepts


def _is_loose(piece: Piece) -> bool:
    """Only English has forms that we know. `c++` and Chinese have tokens that are not ASCII."""
    return not piece.is_strict and "".join(piece.term.tokens).isascii()


def _loosen(concept: Concept, piece: Piece, vocabulary: Vocabulary, postings: Postings) -> None:
    tokens = piece.term.tokens
    joined = "".join(tokens)
    parts = tuple(parts_of(piece.typed)) if piece.typed.isascii() else tokens
    if len(parts) > 1 and not any(part.isdigit() for part in parts):
        concept.is_identifier = "_" in piece.typed or len(parts) > len(tokens)
        may_be_cut = len(parts[-1]) > 1
        concept.terms += [Term(tokens, may_be_cut), Term(parts, may_be_cut), Term((joined,), may_be_cut)]
        concept.terms += _words(vocabulary.identifiers_with(joined, may_be_cut=may_be_cut))
        if len(tokens) > 1 and not postings.count(concept.expression, 1):
            # `ReadFile_Empty` starts inside the first word of `TestReadFile_EmptyPath`.
            names = vocabulary.identifiers_with(tokens[0], may_be_cut=False)
            concept.terms += [Term((name, *tokens[1:]), may_be_cut) for name in names]
    elif len(tokens) == 1:
        concept.terms += _words(vocabulary.forms(joined))
        if postings.has_at_least(concept.expression, RARE):
            return
        concept.terms += _words(vocabulary.identifiers_with(joined, may_be_cut=False))
    if joined.isalpha() and len(joined) >= _SHORTEST_PREFIX:
        _guess(concept, joined, vocabulary, postings)


def _guess(concept: Concept, word: str, vocabulary: Vocabulary, postings: Postings) -> None:
    """Take a word that is very rare as misspelt, and one that is nowhere as the start of a longer one too."""
    found = postings.count(concept.expression, MOST_SLIPS + 1)
    if found > MOST_SLIPS:
        return
    spellings = vocabulary.one_slip_from(word)
    if not found:
        concept.terms += [Term((word,), True), *_words(vocabulary.identifiers_with(word, may_be_cut=True))]
        if postings.count(concept.expression, 1):  # `fiel` starts `field`, but may as well be `file`.
            spellings = [other for other in spellings if sorted(other) == sorted(word)]
        elif not spellings:
            spellings = vocabulary.slips_from(word)
    counts = {other: postings.count(str(Term((other,))), _MOST_COUNTED) for other in spellings}

    # Two letters that changed places, or one left out, are likelier slips than a wrong letter or one too many.
    def likelihood(other: str) -> tuple[bool, int]:
        return sorted(other) == sorted(word) or len(other) > len(word), counts[other]

    commoner = [other for other in spellings if counts[other] >= _COMMONER * found]
    concept.correction = max(commoner, key=likelihood, default=None)
    if concept.correction:
        concept.terms += _words([concept.correction, *vocabulary.forms(concept.correction)])


def _add_joined(pieces: list[Piece], concepts: dict[Piece, Concept], vocabulary: Vocabulary) -> None:
    """Find `hash length` in `shadowHashLength`. The longest run of words that some identifier has is taken."""
    start = 0
    while start < len(pieces) - 1:
        run, names = _longest_joined(pieces[start:], vocabulary)
        for piece in filter(concepts.__contains__, run):
            concepts[piece].joined_in = _words(names)
        start += len(run) or 1


def _longest_joined(pieces: list[Piece], vocabulary: Vocabulary) -> tuple[list[Piece], list[str]]:
    """Return the most of the first pieces that some identifiers have as their parts, and those identifiers."""
    longest: tuple[list[Piece], list[str]] = ([], [])
    for count in range(2, min(MAX_JOINED, len(pieces)) + 1):
        run = pieces[:count]
        joined = "".join(token for piece in run for token in piece.term.tokens)
        if not all(map(_is_loose, run)) or not vocabulary.is_in_identifier(joined):
            break
        names = vocabulary.identifiers_with(joined, may_be_cut=count == len(pieces))
        if names and not all(map(is_stop_word, run)):
            longest = (run, names)
    return longest


def _words(words: list[str]) -> list[Term]:
    return [Term((word,)) for word in words]
