"""What the public API returns."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from .tallies import Tally


class Result(BaseModel):
    # A command builds only the models that it returns.
    model_config = ConfigDict(defer_build=True)


class Summary(Result, Tally):
    """What a pass did."""


class Hit(Result):
    """A message, a note or a title that matches a query.

    The `author` of the last two is "note" or "title". Their `message_id` is the note's message, or the session's first.
    """

    session_id: str
    native_id: str
    origin: str
    message_id: str
    snippet: str
    highlights: list[tuple[int, int]]
    title: str | None
    project: str | None
    author: str
    occurred_at: datetime | None
    score: float
    note_id: str | None = None
    match: Literal["exact", "near"] = "near"  # Exact if it holds every word as typed.
    outcome: Literal["succeeded", "failed"] | None = None  # Of a tool call or its result, if that is known.
    corrections: dict[str, str] = {}  # For each word that was taken as misspelt, the word that was searched for.


class SessionInfo(Result):
    session_id: str
    native_id: str
    origin: str
    title: str | None
    project: str | None
    cwd: str | None
    branch: str | None
    agent: str | None
    parent_session_id: str | None
    relation: str | None
    logical_session_id: str
    started_at: datetime | None
    ended_at: datetime | None
    message_count: int
    prompt_count: int
    tags: list[str] = []
    starred: bool = False


class TranscriptBlock(Result):
    """One part of a message.

    `kind` is text, thinking, context, tool_call, tool_result or attachment, and says which fields are set.
    """

    kind: str
    text: str | None = None
    name: str | None = None
    call_id: str | None = None
    input: Any = None
    command: str | None = None
    path: str | None = None
    is_error: bool | None = None
    exit_code: int | None = None
    refused: bool | None = None
    child_session_id: str | None = None
    media_type: str | None = None
    attachment_id: str | None = None


class TranscriptMessage(Result):
    message_id: str
    author: str
    role: str
    text: str
    model: str | None
    occurred_at: datetime | None
    on_main_path: bool
    inherited: bool
    blocks: list[TranscriptBlock]


class Transcript(SessionInfo):
    """A session with its messages. `messages` is the window that starts at `offset`, out of `total`."""

    total: int
    offset: int
    messages: list[TranscriptMessage]


class AttachmentFile(Result):
    data: bytes
    name: str | None
    media_type: str | None


class RawVersion(Result):
    number: int
    path: str
    size: int
    acquired_at: datetime


class OriginCount(Result):
    origin: str
    sessions: int
    messages: int
    newest: datetime | None


class PendingWork(Result):
    """Work that the next pass will do."""

    parse_bytes: int
    lineage_sessions: int
    search_messages: int
    insight_sessions: int


class Status(Result):
    archive: str
    origins: list[OriginCount]
    files: int
    raw_bytes: int
    stored_bytes: int
    problems: int
    owed: PendingWork
    missing_sources: list[str] = []  # Configured folders that are not there.
    not_understood: int = 0  # Records that hold token counts or prose, but that no parser could read.
    last_pass: datetime | None = None  # When a pass last ended well, even one that found nothing new.
    last_backup: datetime | None = None
    is_watched: bool = False  # A watcher or `threadkeep up` is keeping the archive current.
    kept_by: Literal["watcher", "up"] | None = None  # Which of them. The watcher, if both run.
    warnings: list[str] = []  # A sentence or two for a stale pass, and for a stale backup.
