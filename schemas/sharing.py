"""What the API returns about secrets, context packs and meaning."""

from datetime import datetime

from threadkeep.schemas.results import Result, SessionInfo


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
