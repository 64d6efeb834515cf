"""A transcript, one page at a time."""

from .results import Result, SessionInfo, TranscriptBlock, TranscriptMessage


class Branch(Result):
    """Messages that were regenerated, edited away or rewound. `branch_id` is the id of the first."""

    branch_id: str
    after: str | None  # The message of the main path that it forks off from; None at the very start.
    messages: int
    holds_target: bool


class Pairing(Result):
    """Where a tool call and its result are, on this page or not."""

    call_message_id: str | None
    result_message_id: str | None
    seconds: float | None


class Page(Result):
    """`messages` starts at `offset`, out of `total`. `pairings` is keyed by call id, `subagents` by session id."""

    session: SessionInfo
    total: int
    offset: int
    target: str | None
    messages: list[TranscriptMessage]
    branches: list[Branch]
    pairings: dict[str, Pairing]
    subagents: dict[str, SessionInfo]


class WholeMessage(TranscriptMessage):
    """`results` holds the results of its tool calls, by call id."""

    results: dict[str, TranscriptBlock]


class Prompt(Result):
    message_id: str
    number: int
    text: str


class Facets(Result):
    """What the filters can be set to, the most used first."""

    origins: list[str]
    projects: list[str]
    models: list[str]
    tools: list[str]
