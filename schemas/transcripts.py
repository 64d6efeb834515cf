"""A transcript, one page at a time or at a glance."""

from datetime import datetime

from .results import Result, SessionInfo, TranscriptBlock, TranscriptMessage


class Branch(Result):
    """Messages that were regenerated, edited away or rewound.

    `branch_id` is the id of the first.
    """

    branch_id: str
    # The message that it forks off from; None at the very start.
    after: str | None
    messages: int
    holds_target: bool


class Pairing(Result):
    """Where a tool call and its result are, on this page or not."""

    call_message_id: str | None
    result_message_id: str | None
    seconds: float | None


class Page(Result):
    """`messages` starts at `offset`, out of `total`.

    `pairings` is keyed by call id, `subagents` by session id.
    """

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


class TurnOutline(Result):
    """A prompt and what came of it.

    `offset` is its place in the transcript, and `answer` is the last one.
    """

    number: int
    offset: int
    message_id: str
    occurred_at: datetime | None
    kind: str  # prompt, plan, task (from another agent) or document.
    prompt: str | None  # None for what comes before any prompt.
    answer: str | None
    answer_message_id: str | None
    tools: dict[str, int]  # How often each was called.
    failed: int
    files: list[str]
    subagents: list[str]
    compactions: int
    interrupted: bool
    inherited: bool


class Landmark(Result):
    """A message on the main path, and its place there."""

    message_id: str
    offset: int


class TurnLandmark(Landmark):
    """The start of a turn. `failures` are its messages that hold a failed call, once for each call."""

    prompt: str | None  # None for what comes before any prompt.
    failures: list[Landmark]


class SessionOutline(SessionInfo):
    turns: list[TurnOutline]


class FailedCall(Result):
    """`passed_later` says whether the command passed later in the session.

    It is None if no command ran.
    """

    session_id: str
    message_id: str
    result_message_id: str | None
    turn: int
    occurred_at: datetime | None
    tool_name: str | None
    summary: str  # Its command, path or arguments.
    command: str | None
    path: str | None
    exit_code: int | None
    refused: bool
    error: str
    passed_later: bool | None
