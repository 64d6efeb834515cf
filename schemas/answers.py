"""Reports, and answers about one session or file."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from .results import Result


def _utc_by_default(moment: datetime) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or UTC)


Time = Annotated[datetime, AfterValidator(_utc_by_default)]
UsageStatus = Literal["complete", "lower_bound", "missing"]


class Report(Result):
    """A table of figures.

    `columns` are the keys of each row: those of `by`, then the measures. `headline` is the measure to draw.
    `total` and `caveats` cover every row, also those that a limit left out.
    """

    name: str
    by: list[str]
    timezone: str
    headline: str
    columns: list[str]
    rows: list[dict[str, Any]]
    rows_left_out: int
    total: dict[str, Any]
    caveats: list[str]


class Costs(Result):
    """A session's own cost, and with its subagents. An unknown cost is None."""

    cost_usd: float | None
    unpriced_tokens: int | None
    usage_status: UsageStatus | None
    inclusive_cost_usd: float | None
    inclusive_unpriced_tokens: int | None
    inclusive_usage_status: UsageStatus | None


class Profile(Costs):
    """A row of `session_profiles`. What the insights stage stores is None until it has reached the session."""

    session_id: str
    origin: str
    title: str | None
    project: str | None
    branch: str | None
    relation: str | None
    parent_session_id: str | None
    logical_session_id: str
    started_at: Time | None
    ended_at: Time | None
    duration_seconds: float | None
    active_seconds: float | None
    latency_seconds: float | None
    human_messages: int | None
    assistant_messages: int | None
    tool_messages: int | None
    injected_messages: int | None
    tool_call_count: int
    failed_call_count: int
    dominant_model: str | None
    requests: int
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    total_tokens: int | None
    subagent_count: int
    tags: list[str]
    suggested_tags: list[str]
    summary: str | None
    summary_is_yours: bool


class TreeNode(Costs):
    session_id: str
    parent_session_id: str | None
    depth: int
    relation: str | None
    agent: str | None
    origin: str
    title: str | None
    started_at: Time | None
    message_count: int


class Tree(Result):
    """The whole logical session of `session_id`. Each node is followed by those below it, eldest first."""

    session_id: str
    nodes: list[TreeNode]
    cost_usd: float | None
    unpriced_tokens: int
    lower_bound_sessions: int
    missing_usage_sessions: int


class Blame(Result):
    """One session's edits of one file."""

    session_id: str
    origin: str
    title: str | None
    project: str | None
    branch: str | None
    file: str
    edits: int
    lines_added: int | None
    lines_removed: int | None
    first_edit_at: Time | None
    last_edit_at: Time | None
    last_message_id: str


class Resume(Result):
    """How to go on with a session in its own tool.

    An agent's session has `arguments` to run in `cwd`, and both as one quoted `command`. A chat has a `url`.
    """

    session_id: str
    origin: str
    native_id: str
    cwd: str | None
    arguments: list[str] | None = None
    command: str | None = None
    url: str | None = None
    # True if the tool would not find the session on this machine. None for a chat, and where that cannot be told.
    transcript_gone: bool | None = None
    revive_command: str | None = None  # If it is gone: `threadkeep revive …`, or `threadkeep handoff …`.
    gone_advice: str | None = None  # The same, as a sentence.
