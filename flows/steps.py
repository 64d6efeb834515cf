"""What the flows share: running a pass as tasks, and reporting it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.runtime import flow_run

from ..archive.admin.upgrade import open_root
from ..archive.pipeline import run
from ..schemas.operations import BackfilledFile
from ..schemas.tallies import StageTiming
from ..tasks.failures import Withheld
from ..tasks.stages import run_as_task


class FilesFailed(Exception):
    """Fails a run whose other files were all ingested."""

    def __init__(self, count: int) -> None:
        super().__init__(f'Files that could not be read: {count}. They are listed by: threadkeep sql "FROM problems"')


@dataclass
class Launch:
    """What passes between the command line and its flow, unseen by Prefect."""

    root: Path
    paths: Sequence[Path]
    observer: run.Observer | None = None
    begun: run.Pass | None = None  # The command line begins the pass, so that with no work it never loads Prefect.
    backfilled: list[BackfilledFile] = field(default_factory=list)


_LAUNCH: ContextVar[Launch | None] = ContextVar("launch", default=None)


def launch_of(paths: list[str] | None, archive: str | None) -> Launch:
    """The command line's; under a worker, one made from the flow's parameters."""
    return _LAUNCH.get() or Launch(open_root(archive), [*map(Path, paths or ())])


@contextmanager
def launched(launch: Launch) -> Iterator[Launch]:
    """The caller gets a failure as it was raised, and finds unreadable files in the results."""
    token = _LAUNCH.set(launch)
    try:
        with suppress(FilesFailed):
            yield launch
    except Withheld as failure:
        raise failure.original from failure.original.__cause__
    finally:
        _LAUNCH.reset(token)


def run_pass(current: run.Pass) -> None:
    current.flow_run_id = flow_run.id
    if current.work.is_landing() and (address := current.work.settings.dask_scheduler):
        from ..tasks.cluster import DaskCluster

        current.lanes.parse_on(DaskCluster(address))
    for folder in current.scan.missing:
        get_run_logger().warning("The configured source %s is not there, or is not mounted.", folder)
    try:
        current.run(run_as_task)
    finally:
        if stages := current.figures().stages:
            report("stage-timings", [*map(_timing_row, stages)], _timing_notes(current.early_batches))


def report(key: str, rows: Sequence[dict[str, Any]], description: str) -> None:
    create_table_artifact(list(rows), key, description, _sync=True)  # type: ignore[call-arg]


def _timing_row(timing: StageTiming) -> dict[str, Any]:
    rate = round(timing.bytes / 1e6 / timing.busy_seconds, 1) if timing.bytes else ""
    return {
        "stage": timing.stage,
        "batches": timing.batches,
        "bytes": timing.bytes or "",
        "rows": timing.rows,
        "MB/s": rate,
        "busy s": round(timing.busy_seconds, 3),
        "waiting s": round(timing.waiting_seconds, 3),
    }


def _timing_notes(early_batches: Mapping[str, int]) -> str:
    counts = ", ".join(f"{count} {stage}" for stage, count in early_batches.items() if count)
    early = f" Batches begun while Prefect started are counted here, but have no task: {counts}." if counts else ""
    return f"Busy time adds up a stage's batches, which overlap. Waiting time lies between them.{early}"
