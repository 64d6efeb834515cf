"""Health and Prometheus metrics.

They need no token, so they start no work, and hold counts and our own names, never a user's text.
"""

from collections.abc import Iterator

from fastapi import APIRouter
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ...archive.errors import ThreadkeepError
from ...archive.pipeline.retry_policy import STORAGE_ERRORS
from ..api import Archive
from .parameters import TheArchive

router = APIRouter(tags=["monitoring"])
FAILURES: tuple[type[Exception], ...] = (ThreadkeepError, *STORAGE_ERRORS)


@router.get("/healthz")
def health(archive: TheArchive) -> Response:
    """200 if the archive can be read, even an empty one; else 503."""
    try:
        archive.status(mend=False)
    except FAILURES:
        return JSONResponse({"status": "damaged"}, 503)
    return JSONResponse({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(archive: TheArchive) -> Response:
    """The archive's size, its pending work, and its last run, for Prometheus."""
    return Response(generate_latest(_ArchiveCollector(archive)), media_type=CONTENT_TYPE_LATEST)


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"threadkeep_{name}", meaning, value=value)


def _gauges(name: str, meaning: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
    """Make a gauge with one sample for each value of `label`."""
    family = GaugeMetricFamily(f"threadkeep_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _ArchiveCollector(Collector):
    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            status = self.archive.status(mend=False)
        except FAILURES:
            status = None
        yield _gauge("readable", "1 if the archive can be read.", status is not None)
        if status is None:
            return
        # These have no origin label: a browser capture names its own origin, so that is user text.
        yield _gauge("sessions", "Sessions held.", sum(origin.sessions for origin in status.origins))
        yield _gauge("messages", "Messages held.", sum(origin.messages for origin in status.origins))
        yield _gauge("files", "Source files held.", status.files)
        yield _gauge("raw_bytes", "The size of the source files.", status.raw_bytes)
        yield _gauge("stored_bytes", "The size of the archive.", status.stored_bytes)
        yield _gauge("problems", "Records and files that could not be read.", status.problems)
        yield _gauges("owed", "Work that the next pass will do.", "work", dict(status.owed))
        for run in self.archive.runs(limit=1):
            yield _gauge(
                "last_run_timestamp_seconds",
                "When the last run started.",
                run.started_at.timestamp(),
            )
            yield _gauge("last_run_seconds", "How long the last run took.", run.seconds)
            yield _gauge("last_run_failed", "1 if the last run failed.", run.error is not None)
            busy = {timing.stage: timing.busy_seconds for timing in run.stages}
            yield _gauges(
                "last_run_stage_seconds",
                "How long each stage of the last run was busy.",
                "stage",
                busy,
            )
