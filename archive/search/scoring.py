"""How well each session and message answers a query. docs/search.md says how the weights were chosen."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from .concepts import Concept

# How much a message tells of what its session is about. Tools print the same files in every session of a project.
SESSION_WEIGHTS = {"human": 1.0, "answer": 0.5, "work": 0.15, "injected": 0.1, "tool": 0.04, "echo": 0.001}
# How good a hit it is by itself.
MESSAGE_WEIGHTS = {"human": 1.0, "answer": 0.85, "work": 0.6, "injected": 0.5, "tool": 0.5, "echo": 0.02}
PROSE = ("human", "answer")
AUTOMATED_WEIGHT = 0.6
TITLE_WEIGHT = 0.3
PAIR_WEIGHT = 0.5
EXACT_WEIGHT = 0.3
PASTED_WEIGHT = 10.0  # More than all the rest can add up to.
LENGTH_EFFECT = 0.4  # BM25's b, for a session of more or fewer messages than is usual.
USUAL_SESSION = 150
SIZE_EFFECT = 0.4  # Likewise for a message, in bytes.
USUAL_MESSAGE = 1000
# Shares of a query, in which rare words count for more. `Scorer._near_hits` has the rules.
MESSAGE_SHARE = 0.45
PROSE_SHARE = 0.51
SHORT_SESSION = 50  # Messages.
LONG_MESSAGE = 2000  # Bytes.
SHORTEST_SCATTERED = 3  # Words.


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


@dataclass
class Evidence:
    """Where the words of a query are. Each set is of docs, unless it says otherwise."""

    concepts: list[Concept]
    allows_near: bool
    indexed: int  # How many copies the archive has.
    candidates: dict[int, Candidate]
    sessions: dict[int, SessionFacts]
    titled: list[set[int]]  # For each concept, the sessions that have it in a title or a tag.
    exact: set[int]
    pasted: set[int]
    pairs: list[set[int]]  # For each two neighbouring concepts, where they stand together.


class Scored(NamedTuple):
    session: int
    score: float
    hits: dict[int, float]  # The score of each doc. It is empty if only the session's title or tags match.


class Scorer:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        rarities = [_rarity(len(concept.docs), evidence.indexed) for concept in evidence.concepts]
        self._shares = [rarity / sum(rarities) for rarity in rarities]
        self._pairs_in = Counter(doc for docs in evidence.pairs for doc in docs)
        self._words = [self._by_session(concept.docs) for concept in evidence.concepts]
        self._pairs = [self._by_session(docs) for docs in evidence.pairs]

    def sessions(self) -> list[Scored]:
        """Score the sessions that hold enough of the query, and return them in no order."""
        held = self._shares_held()
        scored = []
        for session in held.keys() | set().union(*self._evidence.titled):
            shares = held.get(session, {})
            hits = {doc: self._message_score(doc, shares[doc]) for doc in self._hits(session, shares)}
            titled = [session in sessions for sessions in self._evidence.titled]
            if hits or all(titled):
                score = self._session_score(session, titled) + max(hits.values(), default=1.0)
                if self._evidence.sessions[session].is_automated:
                    score *= AUTOMATED_WEIGHT
                scored.append(Scored(session, score, hits))
        return scored

    def _shares_held(self) -> dict[int, dict[int, float]]:
        """For each session, the share of the query that each of its messages holds."""
        candidates = self._evidence.candidates
        held: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for concept, share in zip(self._evidence.concepts, self._shares, strict=True):
            for doc in concept.docs & candidates.keys():
                held[candidates[doc].session][doc] += share
        for doc in self._evidence.pasted & candidates.keys():  # It may hold a word that NOT seemed to rule out.
            held[candidates[doc].session][doc] = 1.0
        return held

    def _hits(self, session: int, shares: dict[int, float]) -> list[int]:
        evidence = self._evidence
        near = self._near_hits(session, shares) if evidence.allows_near else []
        for concept in evidence.concepts:
            if concept.is_required:
                near = [doc for doc in near if doc in concept.docs]
        return near + [doc for doc in shares if doc in evidence.exact or doc in evidence.pasted]

    def _near_hits(self, session: int, shares: dict[int, float]) -> list[int]:
        """A long session's tool output has almost any word, so only prose can vouch for a match that lacks one."""
        evidence = self._evidence
        prose = {doc for doc in shares if evidence.candidates[doc].kind in PROSE}
        in_prose = [not concept.docs.isdisjoint(prose) for concept in evidence.concepts]
        rich = [doc for doc, share in shares.items() if share >= MESSAGE_SHARE]
        prose_share = sum(share for share, is_held in zip(self._shares, in_prose, strict=True) if is_held)
        if prose_share < PROSE_SHARE and self._is_scattered(session, shares):
            # A long text holds many words by chance.
            shares = {doc: share for doc, share in shares.items() if evidence.candidates[doc].size <= LONG_MESSAGE}
            rich = [doc for doc in rich if doc in shares]
        if self._holds_every_word(session, shares):
            is_about_it = all(in_prose) or evidence.sessions[session].messages <= SHORT_SESSION
            return rich or (list(shares) if is_about_it else [])
        return [doc for doc in rich if doc in prose] if prose_share >= PROSE_SHARE else []

    def _is_scattered(self, session: int, shares: dict[int, float]) -> bool:
        """Whether no two words of a longer query stand together, and none is in the title."""
        evidence = self._evidence
        if len(evidence.concepts) < SHORTEST_SCATTERED or any(session in titled for titled in evidence.titled):
            return False
        return self._pairs_in.keys().isdisjoint(shares)

    def _holds_every_word(self, session: int, shares: dict[int, float]) -> bool:
        return all(
            session in titled or not concept.docs.isdisjoint(shares)
            for concept, titled in zip(self._evidence.concepts, self._evidence.titled, strict=True)
        )

    def _message_score(self, doc: int, share: float) -> float:
        evidence = self._evidence
        candidate = evidence.candidates[doc]
        score = share * share
        if doc in self._pairs_in:
            score += PAIR_WEIGHT * self._pairs_in[doc] / len(evidence.pairs)
        if doc in evidence.exact:
            score += EXACT_WEIGHT
        score *= MESSAGE_WEIGHTS[candidate.kind] / (1 + SIZE_EFFECT * math.log1p(candidate.size / USUAL_MESSAGE))
        if doc in evidence.pasted and candidate.kind != "echo":
            score += PASTED_WEIGHT
        return score

    def _by_session(self, docs: set[int]) -> tuple[float, dict[int, float]]:
        """Return how rare these docs are among sessions, and each session's weighted count of them."""
        candidates = self._evidence.candidates
        counts: dict[int, float] = defaultdict(float)
        for doc in docs & candidates.keys():
            candidate = candidates[doc]
            counts[candidate.session] += SESSION_WEIGHTS[candidate.kind]
        spread = math.fsum(min(count, 1) for count in counts.values())
        return _rarity(spread, len(self._evidence.sessions)), counts

    def _session_score(self, session: int, titled: list[bool]) -> float:
        """BM25 with the whole session as the document, scaled so that all the words give at most about 1."""
        length = 1 - LENGTH_EFFECT + LENGTH_EFFECT * self._evidence.sessions[session].messages / USUAL_SESSION
        score = 0.0
        for (rarity, counts), is_titled in zip(self._words, titled, strict=True):
            count = counts.get(session, 0)
            score += rarity * count / (count + length)
            if is_titled:
                score += rarity * TITLE_WEIGHT
        for rarity, counts in self._pairs:
            count = counts.get(session, 0)
            score += PAIR_WEIGHT * rarity * count / (count + length)
        return score / sum(rarity for rarity, _ in self._words)


def _rarity(matching: float, total: int) -> float:
    return math.log(1 + (total + 1) / (matching + 1))
