"""What each word of a query may stand for: its other forms, identifiers that contain it, or the word that was meant."""

from dataclasses import dataclass, field

from .postings import Postings
from .query import Piece, Query, Term, any_of
from .vocabulary import Vocabulary, parts_of

MAX_JOINED = 5  # Words that are tried as the parts of one identifier.
RARE = 30  # Messages. A word in fewer is also looked for inside identifiers.
_SHORTEST_PREFIX = 3
_WORDS_BETWEEN = 2
# They carry the question and not its subject.
_STOP_WORDS = """
    a about after again all also although am an and any are as at back be because been before being both but by can
    could did do does doing done during each ever for from get gets getting got had happen happened happens has have
    how i if in instead into is it its just know last made make me my never no not of off on once one or other our out
    over rather really remember said should so some something still such than that the their them then there these they
    thing this those through time to too try up us very was way we were what when where which while who why will with
    would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


@dataclass
class Concept:
    """One word of a query. A message holds it if it has any of the `terms`."""

    typed: str
    terms: list[Term]
    is_required: bool = False
    correction: str | None = None
    joined_in: list[Term] = field(default_factory=list)  # Identifiers that have it beside a neighbouring word.
    docs: set[int] = field(default_factory=set)

    @property
    def every_term(self) -> list[Term]:
        return list(dict.fromkeys(self.terms + self.joined_in))

    @property
    def expression(self) -> str:
        return any_of(self.every_term)

    def beside(self, following: "Concept") -> str:
        """An expression for where the two stand together, in a sentence or in an identifier."""
        first, second = (Term((each.correction,)) if each.correction else each.terms[0] for each in (self, following))
        shared = [name for name in self.joined_in if name in following.joined_in]
        return " OR ".join([f"NEAR({first} {second}, {_WORDS_BETWEEN})", *map(str, shared)])


def concepts_of(query: Query, vocabulary: Vocabulary, postings: Postings) -> list[Concept]:
    pieces = [piece for piece in query.pieces if not _is_stop_word(piece)] or query.pieces
    concepts = [Concept(piece.typed, [piece.term], piece.is_strict) for piece in pieces]
    if query.may_be_loosened:
        for piece, concept in zip(pieces, concepts, strict=True):
            if _is_loose(piece):
                _loosen(concept, piece, vocabulary, postings)
        _add_joined(query.pieces, dict(zip(pieces, concepts, strict=True)), vocabulary)
    for concept in concepts:
        concept.docs = postings.docs(concept.expression)
    return concepts


def _is_stop_word(piece: Piece) -> bool:
    return not piece.is_strict and len(piece.term.tokens) == 1 and piece.term.tokens[0] in STOP_WORDS


def _is_loose(piece: Piece) -> bool:
    """Only English has forms that we know. `c++` and Chinese have tokens that are not ASCII."""
    return not piece.is_strict and "".join(piece.term.tokens).isascii()


def _loosen(concept: Concept, piece: Piece, vocabulary: Vocabulary, postings: Postings) -> None:
    tokens = piece.term.tokens
    joined = "".join(tokens)
    parts = tuple(parts_of(piece.typed)) if piece.typed.isascii() else tokens
    is_identifier = len(parts) > 1 and not any(part.isdigit() for part in parts)
    if is_identifier:
        may_be_cut = len(parts[-1]) > 1
        concept.terms += [Term(tokens, may_be_cut), Term(parts, may_be_cut), Term((joined,), may_be_cut)]
        concept.terms += _words(vocabulary.identifiers_with(joined, may_be_cut=may_be_cut))
        if len(tokens) > 1 and not postings.has_at_least(concept.expression, 1):
            # `ReadFile_Empty` starts inside the first word of `TestReadFile_EmptyPath`.
            names = vocabulary.identifiers_with(tokens[0], may_be_cut=False)
            concept.terms += [Term((name, *tokens[1:]), may_be_cut) for name in names]
    elif len(tokens) == 1:
        concept.terms += _words(vocabulary.forms(joined))
        if not postings.has_at_least(concept.expression, RARE):
            concept.terms += _words(vocabulary.identifiers_with(joined, may_be_cut=False))
    if joined.isalpha() and len(joined) >= _SHORTEST_PREFIX and not postings.has_at_least(concept.expression, 1):
        _guess(concept, joined, vocabulary, postings)


def _guess(concept: Concept, word: str, vocabulary: Vocabulary, postings: Postings) -> None:
    """Take a word that is nowhere as the start of a longer one, or else as misspelt."""
    concept.terms += [Term((word,), True), *_words(vocabulary.identifiers_with(word, may_be_cut=True))]
    if postings.has_at_least(concept.expression, 1):
        return

    # Two letters that changed places, or one left out, are likelier slips than a wrong letter or one too many.
    def likelihood(other: str) -> tuple[bool, int]:
        return sorted(other) == sorted(word) or len(other) > len(word), len(postings.docs(str(Term((other,)))))

    concept.correction = max(vocabulary.spellings(word), key=likelihood, default=None)
    if concept.correction:
        concept.terms += _words([concept.correction, *vocabulary.forms(concept.correction)])


def _add_joined(pieces: list[Piece], concepts: dict[Piece, Concept], vocabulary: Vocabulary) -> None:
    """Find `hash length` in `shadowHashLength`. The longest run of words that some identifier has is taken."""
    start = 0
    while start < len(pieces) - 1:
        taken = 1
        for count in range(min(MAX_JOINED, len(pieces) - start), 1, -1):
            run = pieces[start : start + count]
            if not all(map(_is_loose, run)) or all(map(_is_stop_word, run)):
                continue
            joined = "".join(token for piece in run for token in piece.term.tokens)
            names = vocabulary.identifiers_with(joined, may_be_cut=start + count == len(pieces))
            if names:
                for piece in filter(concepts.__contains__, run):
                    concepts[piece].joined_in = _words(names)
                taken = count
                break
        start += taken


def _words(words: list[str]) -> list[Term]:
    return [Term((word,)) for word in words]
