"""The tables that a run leaves in Prefect's UI."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect.artifacts import create_table_artifact

from ..archive.pipeline.backfills import short_names
from ..schemas.operations import BackfilledFile
from ..schemas.tallies import Failure, StageTiming, Tally

_MAX_ROWS = 1000
_TIMING_NOTES = (
    "Busy time adds up every attempt at a stage's batches, which overlap. Waiting time lies between them. "
    "A parse task also writes its Arrow packages, and that part of its time is under staging."
)


def table(key: str, rows: Sequence[dict[str, Any]], description: str) -> None:
    if rows:
        create_table_artifact(list(rows[:_MAX_ROWS]), key, description)


def stage_timings(timings: Sequence[StageTiming]) -> None:
    table("stage-timings", [_timing_row(timing) for timing in timings], _TIMING_NOTES)


def _timing_row(timing: StageTiming) -> dict[str, Any]:
    return {
        "stage": timing.stage,
        "batches": timing.batches,
        "bytes": timing.bytes or "",
        "rows": timing.rows,
        "MB/s": round(timing.bytes / 1e6 / timing.busy_seconds, 1) if timing.bytes else "",
        "busy s": round(timing.busy_seconds, 3),
        "waiting s": round(timing.waiting_seconds, 3),
        "retries": timing.retries,
        "failures": timing.failures,
    }


def sessions(summary: Tally) -> None:
    row = {
        "new sessions": summary.new,
        "updated": summary.updated,
        "unchanged": summary.unchanged,
        "skipped records": summary.problems,
        "failed inputs": len(summary.failed),
        "missing sources": ", ".join(summary.missing),
    }
    table("sessions", [row], f"Sessions: {summary.new:,} new, {summary.updated:,} updated.")


def digest(figures: Sequence[dict[str, Any]]) -> None:
    table("digest", figures, "The last seven days, at list prices. `threadkeep digest` says what was worked on.")


def failed_inputs(failures: Sequence[Failure]) -> None:
    rows = [{"input": failure.path, "reason": failure.error} for failure in failures]
    table("failed-inputs", rows, "What could not be read, and why.")


def backfill(exports: Sequence[BackfilledFile]) -> None:
    names = short_names([Path(export.path) for export in exports])
    rows = [
        {
            "export": name,
            **export.model_dump(include={"new", "updated", "unchanged", "problems"}),
            "failed": len(export.errors),
            "seconds": round(export.seconds, 2),
            "reason": " ".join(export.errors[:1]),
        }
        for name, export in zip(names, exports, strict=True)
    ]
    table("backfill", rows, "The sessions in each export.")
