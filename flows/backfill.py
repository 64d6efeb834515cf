"""The `backfill` flow: a subflow, and a pass, for each export."""

from contextlib import suppress

from prefect import flow
from prefect.runtime import flow_run

from ..archive.pipeline import backfills, run
from ..schemas.operations import BackfilledFile
from ..schemas.tallies import Failure
from ..tasks.failures import redacting
from . import artifacts, parameters
from .parameters import InputsFailed
from .passes import run_as_tasks, task_runner


@flow(name="backfill", persist_result=False)
def backfill(paths: list[str], archive: str | None = None) -> list[BackfilledFile]:
    """Archive these exports, and every ZIP in these folders. A bad one fails alone.

    Args:
        paths: Absolute paths of exports, or of folders that hold export ZIPs.
        archive: The archive folder, as an absolute path. Leave it empty for the worker's own.
    """
    launch = parameters.launch_of(paths, archive)
    exports = backfills.exports_in(launch.paths)
    ledger = backfills.Ledger()
    failures: list[Failure] = []

    @flow(
        name="backfill-export",
        flow_run_name=lambda: flow_run.parameters["name"],
        task_runner=task_runner(),
        persist_result=False,
    )
    def archive_export(number: int, name: str) -> None:
        """Archive one export.

        It goes by its number, as a parameter cannot hold every name that a file can have.
        """
        with redacting(), run.begin(launch.root, "backfill", [exports[number]], launch.observer) as current:
            run_as_tasks(current)
            launch.backfilled.append(ledger.row(current))
        failed = [launch.explain(failure) for failure in current.figures().failed]
        failures.extend(failed)
        if failed:
            raise InputsFailed(failed)

    try:
        for number, name in enumerate(backfills.short_names(exports)):
            with suppress(InputsFailed):
                archive_export(number, name)
    finally:
        artifacts.backfill(launch.backfilled)
        artifacts.failed_inputs(failures)
    if failures:
        raise InputsFailed(failures)
    return launch.backfilled
