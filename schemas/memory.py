"""What the API returns about errors that were met before."""

from datetime import datetime
from typing import Literal

from .results import Result


class FixStep(Result):
    """An edit or a command that followed an error. `text` is the file's path, or the command."""

    kind: Literal["edit", "command"]
    message_id: str
    text: str
    diff: str | None = None


class Fix(Result):
    """One session's meeting with an error.

    `outcome` is "fixed" if the same command passed after the `steps`, "passed" if it passed with
    nothing done in between, and "unknown" if it was not seen to pass. `command` is None for an
    error that the user pasted.
    """

    session_id: str
    native_id: str
    origin: str
    title: str | None
    project: str | None
    message_id: str
    occurred_at: datetime | None
    error: str
    command: str | None
    outcome: Literal["fixed", "passed", "unknown"]
    steps: list[FixStep]
    steps_left_out: int
    passed_message_id: str | None
