"""The `ingest` flow."""

from contextlib import nullcontext

from prefect import flow

from ..archive.pipeline import run
from ..schemas.tallies import Tally
from ..tasks.failures import withholding
from . import steps


@flow(name="ingest", persist_result=False)
def ingest(paths: list[str] | None = None, archive: str | None = None) -> Tally:
    """Bring the archive up to date with these files and folders; by default, with every tool's usual ones."""
    launch = steps.launch_of(paths, archive)
    beginning = nullcontext(launch.begun) if launch.begun else run.begin(launch.root, "ingest", launch.paths)
    with withholding(), beginning as current:
        steps.run_pass(current)
        summary = current.summary()
    if summary.failed:
        raise steps.FilesFailed(len(summary.failed))
    return summary
