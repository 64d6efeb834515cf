"""What the API returns about secrets, context packs, handoffs and meaning."""

from datetime import datetime
from typing import Literal

from .results import Result, SessionInfo

ExcerptRole = Literal["match", "answer", "fix", "outcome"]


class SecretsInSession(Result):
    """`secrets` counts the different ones."""

    session_id: str
    origin: str
    project: str | None
    title: str | None
    ended_at: datetime | None
    secrets: int
    kinds: list[str]
    message_ids: list[str]


class SimilarSession(SessionInfo):
    """`score` is the cosine between the two sessions' mean vectors."""

    score: float


class Excerpt(Result):
    """`cut` means that the cited block is longer. A note has no citation.

    `role` is "match" for a hit, "answer" for the end of its turn, "fix" for what was changed, and
    "outcome" for the session's last word on the topic.
    """

    citation: str | None
    session_id: str
    title: str
    project: str
    role: ExcerptRole = "match"
    author: str
    kind: str
    occurred_at: datetime | None
    text: str
    cut: bool | None


class LeftOut(Result):
    """What did not fit, with the citations of the `next` best.

    `more_hits` means that not every hit was looked at.
    """

    excerpts: int
    sessions: int
    next: list[str]
    more_hits: bool


class ContextPack(Result):
    """`used_tokens` is an estimate, for this whole pack as JSON.

    `notice` says so if there is nothing.
    """

    notice: str | None = None
    budget_tokens: int
    used_tokens: int
    excerpts: list[Excerpt]
    left_out: LeftOut


class Handoff(Result):
    """`text` is the brief, in Markdown."""

    session_id: str
    text: str
