"""Which words of a query a session's title holds. The user's own title and tags count as part of it."""

from .concepts import Concept
from .normalizer import tokens_of
from .query import Query, Term


class Titles:
    def __init__(self, query: Query, concepts: list[Concept]) -> None:
        self._query = query
        self._concepts = concepts
        # Most terms are one whole word, which a set finds at once.
        self._words = [{term.tokens[0] for term in concept.every_term if term.is_word} for concept in concepts]
        self._phrases = [[_spaced(term) for term in concept.every_term if not term.is_word] for concept in concepts]

    def held_by(self, title: str) -> list[bool]:
        """Say for each concept whether the title has it. A query that is never loosened is held whole or not at all."""
        tokens = tokens_of(title)
        text = f" {' '.join(tokens)} "
        if not self._query.may_be_loosened:
            return [self._query.is_met(lambda term: _spaced(term) in text)] * len(self._concepts)
        return [
            not words.isdisjoint(tokens) or any(map(text.__contains__, phrases))
            for words, phrases in zip(self._words, self._phrases, strict=True)
        ]


def _spaced(term: Term) -> str:
    phrase = f" {' '.join(term.tokens)}"
    return phrase if term.is_prefix else f"{phrase} "
