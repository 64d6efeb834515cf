"""Past runs, backfills and the Prefect server."""

from datetime import datetime

from .results import Result
from .tallies import StageTiming


class Run(Result):
    """A pass that had work to do. `error` says why it stopped short; `failed` counts the files it could not read."""

    run_id: int
    command: str
    flow_run_id: str | None
    started_at: datetime
    seconds: float
    new: int
    updated: int
    unchanged: int
    problems: int
    failed: int
    error: str | None
    stages: list[StageTiming]


class BackfilledFile(Result):
    """One file of a backfill. `new`, `updated` and `unchanged` count sessions; `errors` says what failed."""

    path: str
    new: int
    updated: int
    unchanged: int
    problems: int
    errors: list[str]
    seconds: float


class PrefectServer(Result):
    """Where `threadkeep up` listens. `password` is the whole auth string, which is what the UI asks for."""

    ui_url: str
    api_url: str
    password: str
