"""How well each session and message answers a query. docs/search.md says how the weights were chosen."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from .concepts import Concept

# How much a message tells of what its session is about. Tools print the same files in every session of a project.
SESSION_WEIGHTS = {"human": 1.0, "answer": 0.5, "work": 0.15, "injected": 0.1, "tool": 0.04, "echo": 0.001}
# How good a hit it is by itself.
MESSAGE_WEIGHTS = {"human": 1.0, "answer": 0.85, "work": 0.6, "injected": 0.5, "tool": 0.5, "echo": 0.02}
PROSE = ("human", "answer")
AUTOMATED_WEIGHT = 0.6
TITLE_WEIGHT = 0.8
SESSION_PAIR_WEIGHT = 0.25
MESSAGE_PAIR_WEIGHT = 0.5
EXACT_WEIGHT = 0.3
VERBATIM_WEIGHT = 20.0  # More than all the rest can add up to.

# A long session or message has many words by chance, so each counts for less.
USUAL_SESSION = 150  # Messages.
USUAL_MESSAGE = 1000  # Bytes.
LENGTH_EFFECT = 0.6  # BM25's b, on the count of a word in a session.
LENGTH_PENALTY = 0.1  # On the whole score of a session.
SIZE_EFFECT = 2.0  # On what a message adds to the count of a word.
SIZE_PENALTY = 0.7  # On the score of a message.

# A session is about a subject if it scores more than chance would give the luckiest session.
CHANCE_SCORE = 0.35
CHANCE_GROWTH = 0.055  # For each factor of e in the number of sessions that have some word of the query.
KNOWN_SUBJECT = 0.6  # The part of that score that is enough, once the subject is known to be in the archive.
# Shares of a query, in which rare words count for more.
MESSAGE_SHARE = 0.45
PROSE_SHARE = 0.51
WHOLE = 0.999
NEARLY_ALL = 0.75  # Of the words, however rare each is.
SHORT_SESSION = 50  # Messages.
SHORT_MESSAGE = 2000  # Bytes.


class Candidate(NamedTuple):
    """A copy of a message that holds some word of the query."""

    doc: int
    message: int
    session: int
    author: str
    kind: str  # A key of SESSION_WEIGHTS.
    size: int
    at: int | None


class SessionFacts(NamedTuple):
    messages: int
    is_automated: bool
    titled: list[bool]  # For each concept, whether a title or a tag has it.


class Evidence(NamedTuple):
    """Where the words of a query are. Each set is of docs."""

    concepts: list[Concept]
    allows_near: bool
    all_docs: int  # In the archive.
    all_sessions: int
    candidates: dict[int, Candidate]
    sessions: dict[int, SessionFacts]  # Those with a candidate, or with the whole query in a title.
    exact: set[int]
    verbatim: set[int]  # These hold a pasted line, or a rare word that was also corrected.
    pairs: list[set[int]]  # For each two neighbouring concepts, where they stand together.


class Scored(NamedTuple):
    session: int
    score: float
    hits: dict[int, float]  # The score of each doc. It is empty if only the session's title or tags match.
    is_by_chance: bool  # Its hits are exact, but their words lie far apart, and it is about something else.


class Scorer:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        candidates = evidence.candidates
        rarities = [_rarity(len(concept.docs), evidence.all_docs) for concept in evidence.concepts]
        self._shares = [rarity / sum(rarities) for rarity in rarities]
        self._holders = [concept.docs.intersection(candidates) for concept in evidence.concepts]
        pairs = [docs.intersection(candidates) for docs in evidence.pairs]
        self._pairs_in = Counter(doc for docs in pairs for doc in docs)
        self._held = self._shares_held()
        self._docs_of: dict[int, set[int]] = defaultdict(set)
        self._session_of: dict[int, int] = {}
        self._counts_for: dict[int, float] = {}
        self._scores: dict[int, float] = {}
        self._weigh_messages()
        self._words = [self._by_session(docs) for docs in self._holders]
        self._pairs = [self._by_session(docs) for docs in pairs]

    def sessions(self) -> list[Scored]:
        """Score the sessions that hold enough of the query, and return them in no order."""
        evidence = self._evidence
        scores = {session: self._score(session, facts) for session, facts in evidence.sessions.items()}
        least = self._least_score(scores)
        exact = evidence.exact | evidence.verbatim
        scored = []
        for session, facts in evidence.sessions.items():
            docs = self._docs_of[session]
            score = scores[session]
            near = self._near_hits(docs, facts, score >= least) if evidence.allows_near else set()
            hits = {doc: self._scores[doc] for doc in near | (docs & exact)}
            if hits or all(facts.titled):
                is_by_chance = (
                    evidence.allows_near
                    and not near
                    and score < least
                    and bool(hits)
                    and docs.isdisjoint(evidence.verbatim)
                )
                weight = AUTOMATED_WEIGHT if facts.is_automated else 1
                scored.append(Scored(session, score * weight, hits, is_by_chance))
        return scored

    def _least_score(self, scores: dict[int, float]) -> float:
        """Return what a session must score to be about the subject. If the subject is absent, none is."""
        evidence = self._evidence
        chance = CHANCE_SCORE + CHANCE_GROWTH * math.log(len(scores) or 1)
        names_something = any(concept.is_identifier and concept.docs for concept in evidence.concepts)
        leaders = (session for session, score in scores.items() if score >= chance)
        if names_something or any(map(self._vouches, leaders)):
            return chance * KNOWN_SUBJECT
        return math.inf

    def _shares_held(self) -> dict[int, float]:
        """Return the share of the query that each candidate holds."""
        held = dict.fromkeys(self._evidence.candidates, 0.0)
        for docs, share in zip(self._holders, self._shares, strict=True):
            for doc in docs:
                held[doc] += share
        for doc in self._evidence.verbatim.intersection(held):  # It may hold a word that NOT seemed to rule out.
            held[doc] = 1.0
        return held

    def _weigh_messages(self) -> None:
        """Score each candidate, and work out what it counts for in its session."""
        evidence = self._evidence
        matches = {doc: share * share for doc, share in self._held.items()}
        for doc, pairs in self._pairs_in.items():
            matches[doc] += MESSAGE_PAIR_WEIGHT * pairs / len(evidence.pairs)
        for doc in evidence.exact.intersection(matches):
            matches[doc] += EXACT_WEIGHT
        for doc, _, session, _, kind, size, _ in evidence.candidates.values():
            bulk = math.log1p(size / USUAL_MESSAGE)
            self._docs_of[session].add(doc)
            self._session_of[doc] = session
            self._counts_for[doc] = SESSION_WEIGHTS[kind] / (1 + SIZE_EFFECT * bulk)
            self._scores[doc] = matches[doc] * MESSAGE_WEIGHTS[kind] / (1 + SIZE_PENALTY * bulk)
        for doc in evidence.verbatim.intersection(matches):
            if evidence.candidates[doc].kind != "echo":
                self._scores[doc] += VERBATIM_WEIGHT

    def _by_session(self, docs: set[int]) -> tuple[float, dict[int, float]]:
        """Return how rare these docs are among sessions, and each session's weighted count of them."""
        counts: dict[int, float] = defaultdict(float)
        for doc in docs:
            counts[self._session_of[doc]] += self._counts_for[doc]
        spread = math.fsum(count if count < 1 else 1 for count in counts.values())
        return _rarity(spread, self._evidence.all_sessions), counts

    def _score(self, session: int, facts: SessionFacts) -> float:
        best_message = max(map(self._scores.__getitem__, self._docs_of[session]), default=1.0)
        length = 1 + LENGTH_PENALTY * math.log1p(facts.messages / USUAL_SESSION)
        return (self._session_score(session, facts) + best_message) / length

    def _session_score(self, session: int, facts: SessionFacts) -> float:
        """BM25 with the whole session as the document, scaled so that all the words give at most about 1."""
        length = 1 - LENGTH_EFFECT + LENGTH_EFFECT * facts.messages / USUAL_SESSION
        score = 0.0
        most = 0.0
        for (rarity, counts), is_titled in zip(self._words, facts.titled, strict=True):
            count = counts.get(session, 0)
            most += rarity
            score += rarity * count / (count + length)
            if is_titled:
                score += rarity * TITLE_WEIGHT
        for rarity, counts in self._pairs:
            count = counts.get(session, 0)
            score += SESSION_PAIR_WEIGHT * rarity * count / (count + length)
        return score / most

    def _near_hits(self, docs: set[int], facts: SessionFacts, is_about_it: bool) -> set[int]:
        """Pick a session's near hits. One that is not about the subject must have all its words close together."""
        if is_about_it:
            near = self._on_subject(docs, facts)
        elif self._holds_every_word(docs, facts):
            near = self._close_together(docs, facts)
        else:
            return set()
        for concept in self._evidence.concepts:
            if concept.is_required:
                near &= concept.docs
        return near

    def _vouches(self, session: int) -> bool:
        """Whether the session has enough of the query to show that its subject is in the archive."""
        docs = self._docs_of[session]
        facts = self._evidence.sessions[session]
        spoken = self._shares_spoken(self._prose(docs), facts)
        has_nearly_all = len(spoken) >= NEARLY_ALL * len(self._shares)
        return has_nearly_all or sum(spoken) >= PROSE_SHARE or self._holds_every_word(docs, facts)

    def _on_subject(self, docs: set[int], facts: SessionFacts) -> set[int]:
        """A long session's tool output has almost any word, so only prose can make a match that lacks one."""
        if self._holds_every_word(docs, facts):
            return self._richest(docs)
        prose = self._prose(docs)
        spoken = self._shares_spoken(prose, facts)
        has_most = 2 * len(spoken) > len(self._shares) or sum(spoken) >= PROSE_SHARE
        return self._richest(prose) if has_most else set()

    def _prose(self, docs: set[int]) -> set[int]:
        candidates = self._evidence.candidates
        return {doc for doc in docs if candidates[doc].kind in PROSE}

    def _shares_spoken(self, prose: set[int], facts: SessionFacts) -> list[float]:
        """Return the share of each word that is in this prose, or in the title."""
        words = zip(self._shares, self._holders, facts.titled, strict=True)
        return [share for share, holders, is_titled in words if is_titled or not holders.isdisjoint(prose)]

    def _close_together(self, docs: set[int], facts: SessionFacts) -> set[int]:
        """Pick the messages with all the words close together. In a short session, several may share them."""
        close = {doc for doc in docs if self._is_close(doc)}
        whole = {doc for doc in close if self._held[doc] >= WHOLE}
        if whole or facts.messages > SHORT_SESSION:
            return whole
        return self._richest(close) if self._holds_every_word(close, facts) else set()

    def _is_close(self, doc: int) -> bool:
        """Whether the message is short, or has at least half of the query's neighbours side by side."""
        if self._evidence.candidates[doc].size <= SHORT_MESSAGE:
            return True
        return 2 * self._pairs_in.get(doc, 0) >= len(self._pairs)

    def _richest(self, docs: set[int]) -> set[int]:
        """Pick the messages that hold a good share of the query, or all that hold any if it is spread thin."""
        return {doc for doc in docs if self._held[doc] >= MESSAGE_SHARE} or set(docs)

    def _holds_every_word(self, docs: set[int], facts: SessionFacts) -> bool:
        for holders, is_titled in zip(self._holders, facts.titled, strict=True):
            if not is_titled and holders.isdisjoint(docs):
                return False
        return True


def _rarity(matching: float, total: int) -> float:
    return math.log(1 + (total + 1) / (matching + 1))
