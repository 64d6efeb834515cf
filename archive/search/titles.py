"""Which words of a query a session's title holds. The user's own title and tags count as part of it."""

import json

from ..normalizer import tokens_of
from ..store.generations import Connection, scalar
from ..store.statements import statements
from .concepts import Concept
from .query import Query, Term

SQL = statements(__file__)
_LAST_CHARACTER = "\U0010ffff"


class Titles:
    def __init__(self, db: Connection, query: Query, concepts: list[Concept], own_labels: dict[int, str]) -> None:
        self._db = db
        self._query = query
        self._concepts = concepts
        self._own_labels = own_labels
        # Most terms are one whole word, which a set finds at once.
        self._words = [{term.tokens[0] for term in concept.every_term if term.is_word} for concept in concepts]
        self._phrases = [[_spaced(term) for term in concept.every_term if not term.is_word] for concept in concepts]

    def held(self, sessions: set[int]) -> dict[int, list[bool]]:
        """Say which concepts each title has, for those of these sessions that have any, and any other that has all."""
        likely = [self._likely(concept) for concept in self._concepts]
        with_any = set.union(*likely)
        with_all = set.intersection(*likely) if self._query.may_be_loosened else with_any
        labelled = {session for session, text in self._own_labels.items() if self._may_help(text)}
        wanted = (sessions & with_any) | with_all | labelled
        rows = self._db.execute(SQL["titles"], {"sessions": json.dumps(list(wanted))})
        return {session: self._held_by(f"{title} {self._own_labels.get(session, '')}") for session, title in rows}

    def _likely(self, concept: Concept) -> set[int]:
        """Find the sessions whose title has the first word of one of the concept's terms."""
        ranges = []
        for term in concept.every_term:
            first, *others = term.tokens
            ranges.append((first, first + _LAST_CHARACTER if term.is_prefix and not others else first))
        return set(json.loads(scalar(self._db, SQL["sessions"], {"ranges": json.dumps(ranges)})))

    def _may_help(self, own_label: str) -> bool:
        return not self._query.may_be_loosened or any(self._held_by(own_label))

    def _held_by(self, title: str) -> list[bool]:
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
