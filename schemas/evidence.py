"""A session's work, set against what happened."""

from datetime import datetime
from typing import Literal

from .results import Result

Verdict = Literal["supported", "superseded", "contradicted", "missing", "unevaluated"]


class Node(Result):
    """A run is a session. An attempt is one agent of a Workflow run. Commits and issues are effects."""

    id: str
    kind: Literal["run", "dispatch", "workflow", "attempt", "commit", "issue"]
    label: str
    state: str | None = None
    occurred_at: datetime | None = None
    session_id: str | None = None
    message_id: str | None = None
    seen_in: str | None = None  # The repository or ledger that shows an effect.


class Claim(Result):
    """What an agent said or a tool reported. Only `identifier` can link it to an `effect`, which is a node's id."""

    id: str = ""
    kind: Literal["commit", "pull_request", "issue", "beads", "report"]
    statement: str
    identifier: str | None = None
    status: str | None = None  # What a Beads issue was set to.
    repository: str | None = None  # As a forge names it, such as owner/name.
    session_id: str
    message_id: str | None = None
    occurred_at: datetime | None = None
    verdict: Verdict = "unevaluated"
    reason: str = ""
    effect: str | None = None


class Edge(Result):
    source: str
    relation: Literal["dispatched", "started", "spawned", "ran", "attempted", "claimed", "observed_as", "closed"]
    target: str


class Evidence(Result):
    """The graph of a session's runs, claims and effects. `saved_at` is None for a dry run."""

    session_id: str
    nodes: list[Node]
    claims: list[Claim]
    edges: list[Edge]
    consulted: list[str]
    saved_at: datetime | None = None
