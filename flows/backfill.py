"""The `backfill` flow: a subflow, and a pass, for each export."""

from contextlib import suppress
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from ..archive.acquire.scanner import printable
from ..archive.pipeline import backfills, run
from ..schemas.operations import BackfilledFile
from ..tasks.failures import withholding
from . import steps


@flow(name="backfill", persist_result=False)
def backfill(paths: list[str], archive: str | None = None) -> list[BackfilledFile]:
    """Archive these exports, and every ZIP in these folders. A bad one fails alone."""
    launch, ledger = steps.launch_of(paths, archive), backfills.Ledger()
    exports = backfills.exports_in(launch.paths)

    @flow(name="backfill-export", flow_run_name=lambda: flow_run.parameters["name"], persist_result=False)
    def take(number: int, name: str) -> None:
        with withholding(), run.begin(launch.root, "backfill", [exports[number]], launch.observer) as current:
            steps.run_pass(current)
            row = ledger.row(current)
        launch.backfilled.append(row)
        if row.errors:
            raise steps.FilesFailed(len(row.errors))

    try:
        for number, export in enumerate(exports):
            with suppress(steps.FilesFailed):
                take(number, printable(export.name))
    finally:
        if launch.backfilled:
            steps.report("backfill", [*map(_table_row, launch.backfilled)], "The sessions in each export.")
    if failed := sum(bool(row.errors) for row in launch.backfilled):
        raise steps.FilesFailed(failed)
    return launch.backfilled


def _table_row(row: BackfilledFile) -> dict[str, object]:
    counts = row.model_dump(include={"new", "updated", "unchanged", "problems"})
    return {"export": Path(row.path).name, **counts, "failed": len(row.errors), "seconds": round(row.seconds, 2)}
