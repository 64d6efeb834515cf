"""A digest of a week's work."""

from datetime import date

from .answers import Time
from .results import Result


class DigestDay(Result):
    day: date
    prompts: int
    cost_usd: float | None


class DigestSession(Result):
    """A root session, with its forks and subagents."""

    session_id: str
    title: str | None
    cost_usd: float | None


class DigestRef(Result):
    """A commit or a pull request that was made. `subject` is known only where the command line gave it."""

    kind: str
    ref: str
    subject: str | None
    session_id: str


class DigestProject(Result):
    """Sessions come costliest first, and commits and pull requests latest first."""

    project: str | None
    prompts: int
    cost_usd: float | None
    sessions: list[DigestSession]
    made: list[DigestRef]


class DigestWaste(Result):
    cause: str
    advice: str
    session_count: int
    cost_usd: float | None


class DigestFailure(Result):
    command: str
    calls: int
    failures: int


class Digest(Result):
    """What was worked on in a span of time, what it cost, and what went wrong.

    `is_lower_bound` is true where the costs leave something out, and `caveats` says what.
    """

    since: Time
    until: Time
    timezone: str
    prompts: int
    cost_usd: float | None
    is_lower_bound: bool
    days: list[DigestDay]
    projects: list[DigestProject]
    waste: list[DigestWaste]
    failing_commands: list[DigestFailure]
    interruptions: int
    corrections: int
    caveats: list[str]
