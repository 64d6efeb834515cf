"""The default search: the sessions that best answer a query, each with its best few messages."""

import json
import math
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..annotations import marks
from ..store.generations import Connection, scalar
from ..store.statements import statements
from ..transcripts.filters import Filters, Where
from . import exact
from .concepts import COMMON, Concept, concepts_of
from .exact import Match
from .fields import Field
from .postings import Postings, within_field
from .query import Query
from .scoring import Candidate, Evidence, Scored, Scorer, SessionFacts
from .titles import Titles
from .vocabulary import Vocabulary

SQL = statements(__file__)
HITS_PER_SESSION = 3
# These bound the work. Of a COMMON word only the prose is weighed, and past the budget only its place beside others.
BUDGET = 8000
ENOUGH = 1000  # Once rarer words give so many candidates, a common word adds none.
BEST_EXACT = 300  # How many messages are weighed of a query that is common as a whole.


class Ranking(NamedTuple):
    matches: list[Match]
    concepts: list[Concept]
    by_chance: set[int]  # The sessions whose hits only happen to hold the words.


class OwnWords(NamedTuple):
    """What the user has written about sessions."""

    notes: dict[int, marks.NoteRow]
    titles: dict[int, str]
    tags: dict[int, list[str]]


def own_words(root: Path) -> OwnWords:
    return OwnWords(*marks.written(root))


def rank(db: Connection, own: OwnWords, query: Query, wanted: int, field: Field | None, filters: Filters) -> Ranking:
    """Rank notes, then each session's best messages, and then all the other exact hits, up to `wanted`."""
    conditions = exact.checked_conditions(db, field, filters)
    if not query.expression:
        return Ranking([], [], set())
    search = _Search(db, query, field, conditions)
    found = exact.best_notes(db, own.notes, search.expression, wanted, conditions)
    if filters.get("author") == "note":
        return Ranking(found, search.concepts, set())
    # A title has no author and is no kind of text.
    evidence = search.evidence(None if field or filters.get("author") else _own_labels(own))
    scored = Scorer(evidence).sessions()
    groups = search.groups(evidence, scored, wanted)
    found += [match for group in groups for match in group[:HITS_PER_SESSION]]
    if len(found) < wanted:
        found += search.other_exact_hits(groups, wanted)
    return Ranking(found[:wanted], search.concepts, {each.session for each in scored if each.is_by_chance})


def _own_labels(own: OwnWords) -> dict[int, str]:
    """Return the title and the tags that the user gave each session, as one text."""
    sessions = own.titles.keys() | own.tags.keys()
    return {session: " ".join([own.titles.get(session, ""), *own.tags.get(session, ())]) for session in sessions}


class _Search:
    def __init__(self, db: Connection, query: Query, field: Field | None, conditions: Where) -> None:
        self._db = db
        self._query = query
        self._conditions = conditions
        self._field = field
        self._postings = Postings(db, field)
        self.expression = within_field(field, query.expression)
        self.concepts = concepts_of(query, Vocabulary(db), self._postings)
        # Asking for a whole sentence is slow, as "the" is everywhere, and mostly no message could have it.
        is_hopeless = query.may_be_loosened and not _is_shared([concept.docs for concept in self.concepts])
        self._exact = set() if is_hopeless else self._postings.docs(query.expression)

    def evidence(self, own_labels: dict[int, str] | None) -> Evidence:
        """Gather where the words are. With no `own_labels`, titles are not searched."""
        pasted = self._query.pasted
        may_be_there = self._exact or not self._query.may_be_loosened
        verbatim = self._postings.docs(str(pasted)) if pasted and may_be_there else set()
        candidates = self._candidates(self._docs_to_weigh(verbatim))
        if any(concept.correction for concept in self.concepts):  # It may have been no slip.
            verbatim = verbatim | self._exact
        neighbours = pairwise(self.concepts) if self._query.may_be_loosened else ()
        return Evidence(
            concepts=self.concepts,
            allows_near=self._query.may_be_loosened,
            all_docs=scalar(self._db, SQL["count_docs"]),
            all_sessions=scalar(self._db, SQL["count_sessions"]),
            candidates=candidates,
            sessions=self._sessions({candidate.session for candidate in candidates.values()}, own_labels),
            exact=self._exact,
            verbatim=verbatim,
            pairs=[self._postings.docs(first.beside(second)) for first, second in neighbours],
        )

    def groups(self, evidence: Evidence, scored: list[Scored], wanted: int) -> list[list[Match]]:
        """Return the hits of each of the best sessions, best first."""
        groups: list[list[Match]] = []
        hits = 0
        for each in sorted(scored, key=lambda each: -each.score):
            if hits >= wanted and not (groups and math.isclose(each.score, groups[-1][0].score, abs_tol=1e-9)):
                break
            group = _messages(evidence, each) if each.hits else self._title_hit(each)
            if group:
                groups.append(group)
            hits += min(len(group), HITS_PER_SESSION)
        return sorted(groups, key=lambda group: _order(group[0]))

    def other_exact_hits(self, groups: list[list[Match]], wanted: int) -> list[Match]:
        """Return the exact hits that are not among the best few of their session."""
        if len(self._exact) <= COMMON:
            return [match for group in groups for match in group[HITS_PER_SESSION:] if match.is_exact]
        listed = {match.message for group in groups for match in group[:HITS_PER_SESSION]}
        best = exact.best_messages(self._db, self.expression, wanted + len(listed), self._conditions)
        return [match._replace(score=0.0) for match in best if match.message not in listed]

    def _docs_to_weigh(self, pasted: set[int]) -> set[int]:
        docs = set(self._exact_to_weigh())
        docs |= self._best_of(within_field(self._field, str(self._query.pasted)), pasted)
        if not self._query.may_be_loosened:
            return docs
        for concept in sorted(self.concepts, key=lambda concept: len(concept.docs)):
            more = concept.docs
            if len(more) > COMMON:
                if len(docs) > ENOUGH and not self._conditions.sql:  # A filter may leave few of them.
                    break
                more = self._postings.docs(within_field("prose", concept.expression))
            if len(docs) + len(more) > BUDGET:
                break
            docs |= more
        if not docs:  # Every word is common, and no message has them as typed.
            together = " AND ".join(concept.expression for concept in self.concepts)
            docs = self._best_of(within_field(self._field, together), self._postings.docs(together))
        return docs

    def _exact_to_weigh(self) -> set[int]:
        """Where prose alone gives enough exact hits, that saves ranking all the tool text that has them."""
        if len(self._exact) > COMMON and not self._conditions.sql:
            prose = self._postings.docs(within_field("prose", self._query.expression))
            if BEST_EXACT <= len(prose) <= BUDGET:
                return prose
        return self._best_of(self.expression, self._exact)

    def _best_of(self, expression: str, docs: set[int]) -> set[int]:
        """All the docs that match this expression if they are few, and else the best of them by BM25."""
        if len(docs) <= COMMON:
            return set(docs)
        return {match.source for match in exact.best_messages(self._db, expression, BEST_EXACT, self._conditions)}

    def _candidates(self, docs: set[int]) -> dict[int, Candidate]:
        statement = SQL["candidates"].format_map(exact.SQL | SQL | {"conditions": self._conditions.sql})
        rows = self._db.execute(statement, {"docs": json.dumps(sorted(docs)), **self._conditions.values})
        return {candidate.doc: candidate for candidate in map(Candidate._make, rows)}

    def _sessions(self, with_candidates: set[int], own_labels: dict[int, str] | None) -> dict[int, SessionFacts]:
        """Read what is known of the sessions that have a candidate, and of those whose title holds the whole query."""
        titled = {}
        if own_labels is not None:
            titled = Titles(self._db, self._query, self.concepts, own_labels).held(with_candidates)
        wanted = with_candidates | {session for session, held in titled.items() if all(held)}
        untitled = [False] * len(self.concepts)
        rows = self._db.execute(SQL["sessions"], {"sessions": json.dumps(list(wanted))})
        return {
            session: SessionFacts(messages, is_automated, titled.get(session, untitled))
            for session, messages, is_automated in rows
        }

    def _title_hit(self, scored: Scored) -> list[Match]:
        """A hit in a title stands at its session's first message that the filters let through, if any."""
        statement = SQL["first_message"].format(conditions=self._conditions.sql)
        rows = self._db.execute(statement, {"titled": scored.session, **self._conditions.values})
        return [Match(message, scored.session, "title", at, scored.score, 0, False) for message, at in rows]


def _is_shared(sets: list[set[int]]) -> bool:
    """Whether something is in all of them."""
    return bool(set.intersection(*sorted(sets, key=len)))


def _messages(evidence: Evidence, scored: Scored) -> list[Match]:
    """Return a session's hits, best first. Of two copies of a message, the better stands for it."""
    best = max(scored.hits.values())
    found = []
    for doc, score in scored.hits.items():
        copy = evidence.candidates[doc]
        is_exact = doc in evidence.exact or doc in evidence.verbatim
        found.append(
            Match(copy.message, copy.session, copy.author, copy.at, scored.score * score / best, doc, is_exact)
        )
    by_message: dict[int | None, Match] = {}
    for match in sorted(found, key=_order):
        by_message.setdefault(match.message, match)
    return list(by_message.values())


def _order(match: Match) -> tuple[float, int, int]:
    """No doc has a say, so the order in which files arrived has none. Rounding hides the order of additions."""
    return -round(match.score, 9), -(match.at or 0), match.message or 0
