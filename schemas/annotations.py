"""What the user adds, as the public API returns it."""

from datetime import datetime
from typing import Any, Literal

from .results import Result

QueryKind = Literal["search", "sessions", "sql"]


class Note(Result):
    note_id: str
    session_id: str
    message_id: str | None
    text: str
    written_by: str
    created_at: datetime
    updated_at: datetime


class Annotations(Result):
    """What the user has put on a session, their own `title` and `summary` included.

    `tags` includes `accepted_tags`. `suggested_tags` are neither accepted nor rejected yet.
    """

    session_id: str
    tags: list[str]
    accepted_tags: list[str]
    rejected_tags: list[str]
    suggested_tags: list[str]
    starred: bool
    title: str | None
    summary: str | None
    notes: list[Note]


class TagCount(Result):
    tag: str
    sessions: int


class Citation(Result):
    """One block of a message. `superseded` means that a later copy of the message no longer has it."""

    citation: str
    session_id: str
    message_id: str
    block: int
    kind: str
    author: str
    occurred_at: datetime | None
    text: str
    superseded: bool


class SavedQuery(Result):
    name: str | None
    query_id: str
    kind: QueryKind
    text: str
    filters: dict[str, Any]


class Member(Result):
    session_id: str
    message_id: str | None
    title: str | None


class CollectionInfo(Result):
    name: str
    query_id: str | None
    pinned_at: datetime
    size: int


class Collection(CollectionInfo):
    members: list[Member]


class LabelSchema(Result):
    name: str
    version: int
    definition: dict[str, Any]


class LabelBatch(Result):
    batch_id: str
    schema_name: str
    schema_version: int
    labelled_by: str
    method: str | None
    file: str
    file_sha256: str
    imported_at: datetime
    size: int


class Label(Result):
    session_id: str
    message_id: str | None
    value: dict[str, Any]
    schema_name: str
    schema_version: int
    labelled_by: str
    batch_id: str
    line: int
