"""The `ingest` flow."""

from contextlib import nullcontext
from contextvars import ContextVar
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from threadkeep.archive.errors import UnreadableError
from threadkeep.archive.home import locate
from threadkeep.archive.pipeline import passes
from threadkeep.schemas.results import Summary
from threadkeep.tasks.stages import run_as_task

# The command line begins the pass itself, so that with nothing to do it never loads Prefect.
BEGUN: ContextVar[passes.Pass | None] = ContextVar("begun", default=None)


@flow(name="ingest", persist_result=False)
def ingest(paths: list[str] | None = None, archive: str | None = None) -> Summary:
    """Bring the archive up to date with these files and folders; by default, with every tool's usual ones."""
    begun = BEGUN.get()
    with nullcontext(begun) if begun else passes.begin(locate(archive), "ingest", [*map(Path, paths or ())]) as current:
        current.flow_run_id = flow_run.id
        current.run(run_as_task)
        summary = current.summary()
    if summary.failed:
        raise UnreadableError("; ".join(f"{failure.path}: {failure.error}" for failure in summary.failed))
    return summary
