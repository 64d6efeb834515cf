"""The default search: the sessions that best answer a query, each with its best few messages."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ..annotations import marks
from ..store.generations import Connection, scalar
from ..store.statements import statements
from ..transcripts.filters import Filters, Where
from . import exact, indexer
from .concepts import Concept, concepts_of
from .documents import Field
from .exact import Match
from .normalizer import searchable
from .postings import Postings, within_field
from .query import Query
from .scoring import Candidate, Evidence, Scored, Scorer, SessionFacts
from .vocabulary import Vocabulary

SQL = statements(__file__)
HITS_PER_SESSION = 3
# These bound the work. Of a common word only the prose is weighed, and past the budget only its place beside others.
COMMON = 1000
BUDGET = 8000
BEST_EXACT = 300  # How many messages are weighed of a query that is common as a whole.
_PROBE_LETTERS = 5


class Ranking(NamedTuple):
    matches: list[Match]
    concepts: list[Concept]


class OwnWords(NamedTuple):
    """What the user has written about sessions."""

    notes: dict[int, marks.NoteRow]
    titles: dict[int, str]
    tags: dict[int, list[str]]


def own_words(root: Path) -> OwnWords:
    titles, tags, _ = marks.listed(root)
    return OwnWords(marks.notes(root), titles, tags)


def rank(db: Connection, own: OwnWords, query: Query, wanted: int, field: Field | None, filters: Filters) -> Ranking:
    """Rank notes, then each session's best messages, and then all the other exact hits, up to `wanted`."""
    conditions = exact.checked_conditions(db, field, filters)
    if not query.expression:
        return Ranking([], [])
    search = _Search(db, query, field, conditions)
    found = exact.best_notes(db, own.notes, search.expression, wanted, conditions)
    if filters.get("author") == "note":
        return Ranking(found, search.concepts)
    # A title has no author and is no kind of text.
    found += search.grouped(_labels(db, own) if not field and not filters.get("author") else {}, wanted)
    if len(found) < wanted:
        found += search.other_exact_hits({match.message for match in found if match.author != "note"}, wanted)
    return Ranking(found[:wanted], search.concepts)


def _labels(db: Connection, own: OwnWords) -> dict[int, str]:
    """Each session's title, with the user's own title and tags."""
    labels = dict(db.execute(SQL["titles"]).fetchall())
    tags = [(session, " ".join(tags)) for session, tags in own.tags.items()]
    for session, text in [*own.titles.items(), *tags]:
        labels[session] = f"{labels.get(session, '')}\n{text}"
    return labels


class _Search:
    def __init__(self, db: Connection, query: Query, field: Field | None, conditions: Where) -> None:
        self._db = db
        self._query = query
        self._conditions = conditions
        self._field = field
        self._postings = Postings(db, field)
        self.expression = within_field(field, query.expression)
        self.concepts = concepts_of(query, Vocabulary(db), self._postings)
        self._exact = self._postings.docs(query.expression)
        self._other_hits: list[Match] = []

    def grouped(self, labels: dict[int, str], wanted: int) -> list[Match]:
        """The best few messages of each session, with the best session first."""
        evidence = self._evidence(labels)
        scored = Scorer(evidence).sessions()
        titled = self._first_messages([each.session for each in scored if not each.hits])
        groups = [
            list(self._messages(evidence, each)) if each.hits else [titled[each.session]._replace(score=each.score)]
            for each in scored
            if each.hits or each.session in titled
        ]
        groups.sort(key=lambda group: _order(group[0]))
        self._other_hits = [match for group in groups for match in group[HITS_PER_SESSION:] if match.is_exact]
        return [match for group in groups[:wanted] for match in group[:HITS_PER_SESSION]]

    def other_exact_hits(self, listed: set[int | None], wanted: int) -> list[Match]:
        if len(self._exact) <= COMMON:
            return self._other_hits
        best = exact.best_messages(self._db, self.expression, wanted + len(listed), self._conditions)
        return [match._replace(score=0.0) for match in best if match.message not in listed]

    def _evidence(self, labels: dict[int, str]) -> Evidence:
        pasted = self._query.pasted
        pasted_docs = self._postings.docs(str(pasted)) if pasted else set()
        neighbours = zip(self.concepts, self.concepts[1:], strict=False) if self._query.may_be_loosened else ()
        sessions = {session: SessionFacts(*facts) for session, *facts in self._db.execute(SQL["sessions"])}
        titled = self._titled({session: text for session, text in labels.items() if session in sessions})
        return Evidence(
            concepts=self.concepts,
            allows_near=self._query.may_be_loosened,
            indexed=scalar(self._db, indexer.SQL["indexed_through"]),
            candidates=self._candidates(self._docs_to_weigh(pasted_docs)),
            sessions=sessions,
            titled=titled,
            exact=self._exact,
            pasted=pasted_docs,
            pairs=[self._postings.docs(first.beside(second)) for first, second in neighbours],
        )

    def _docs_to_weigh(self, pasted: set[int]) -> set[int]:
        docs = self._best_of(self.expression, self._exact)
        docs |= self._best_of(within_field(self._field, str(self._query.pasted)), pasted)
        if not self._query.may_be_loosened:
            return docs
        for concept in sorted(self.concepts, key=lambda concept: len(concept.docs)):
            more = concept.docs
            if len(more) > COMMON:
                more = self._postings.docs(within_field("prose", concept.expression))
            if len(docs) + len(more) > BUDGET:
                break
            docs |= more
        if not docs:  # Every word is common, and no message has them as typed.
            together = " AND ".join(concept.expression for concept in self.concepts)
            docs = self._best_of(within_field(self._field, together), self._postings.docs(together))
        return docs

    def _best_of(self, expression: str, docs: set[int]) -> set[int]:
        """All the docs that match this expression if they are few, and else the best of them by BM25."""
        if len(docs) <= COMMON:
            return set(docs)
        return {match.source for match in exact.best_messages(self._db, expression, BEST_EXACT, self._conditions)}

    def _candidates(self, docs: set[int]) -> dict[int, Candidate]:
        statement = SQL["candidates"].format_map(exact.SQL | SQL | {"conditions": self._conditions.sql})
        rows = self._db.execute(statement, {"docs": json.dumps(sorted(docs)), **self._conditions.values})
        return {candidate.doc: candidate for candidate in map(Candidate._make, rows)}

    def _titled(self, labels: dict[int, str]) -> list[set[int]]:
        # Indexing every title would cost more than the rest of the search.
        starts = {term.tokens[0][:_PROBE_LETTERS] for concept in self.concepts for term in concept.every_term}
        lowered = {session: (text if text.isascii() else searchable(text)).lower() for session, text in labels.items()}
        likely = {session for start in starts for session, text in lowered.items() if start in text}
        with closing(exact.in_memory((session, labels[session]) for session in likely)) as memory:
            postings = Postings(memory, None)
            if not self._query.may_be_loosened:
                return [postings.docs(self._query.expression)] * len(self.concepts)
            return [postings.docs(concept.expression) for concept in self.concepts]

    def _first_messages(self, sessions: list[int]) -> dict[int, Match]:
        """A hit in a title stands at its session's first message that the filters let through."""
        statement = SQL["first_messages"].format(conditions=self._conditions.sql)
        rows = self._db.execute(statement, {"sessions": json.dumps(sessions), **self._conditions.values})
        return {session: Match(message, session, "title", at, 0, 0, False) for session, message, at, _ in rows}

    def _messages(self, evidence: Evidence, scored: Scored) -> Iterator[Match]:
        """Yield a session's hits, best first. Of two copies of a message, the better stands for it."""
        best = max(scored.hits.values())
        found = []
        for doc, score in scored.hits.items():
            copy = evidence.candidates[doc]
            is_exact = doc in evidence.exact or doc in evidence.pasted
            found.append(
                Match(copy.message, copy.session, copy.author, copy.at, scored.score * score / best, doc, is_exact)
            )
        seen = set()
        for match in sorted(found, key=_order):
            if match.message not in seen:
                seen.add(match.message)
                yield match


def _order(match: Match) -> tuple[float, int, int]:
    """No doc has a say, so the order in which files arrived has none. Rounding hides the order of additions."""
    return -round(match.score, 9), -(match.at or 0), match.message or 0
