"""What `setup`, `service` and `revive` report."""

from typing import Literal

from .results import Result, Summary

Job = Literal["watch", "up"]


class ServiceState(Result):
    """One background service, as its manager sees it."""

    job: Job
    name: str
    manager: str
    file: str
    is_installed: bool
    is_running: bool
    is_current: bool  # Installing it from here would write the same files.
    log: str  # A file, or the command that shows it.


class FoundTool(Result):
    """A tool that has files on this machine."""

    origin: str
    files: int
    bytes: int
    retention: str | None  # How soon it deletes them, and by which setting. None if that is not known.


class SetupStep(Result):
    name: str
    # `planned` is for a dry run. `skipped` was declined, or not asked for.
    outcome: Literal["done", "unchanged", "planned", "skipped", "failed"]
    detail: str


class SetupReport(Result):
    archive: str
    tools: list[FoundTool]
    ingested: Summary | None = None  # None in a dry run.
    steps: list[SetupStep] = []


class Revived(Result):
    """A session whose files are where its tool looks for them."""

    session_id: str
    origin: str
    paths: list[str]  # All of them, the transcript first.
    written: list[str]  # Those that were not there before.
    command: str | None  # It resumes the session. None where the tool has only a list to pick from.
    notes: list[str] = []
