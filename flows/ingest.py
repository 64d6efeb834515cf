"""The `ingest` flow."""

from contextlib import nullcontext

from prefect import flow, get_run_logger

from ..archive.config import load_settings
from ..archive.pipeline import run
from ..schemas.tallies import Tally
from ..tasks import sharing
from ..tasks.failures import redacting
from . import artifacts, parameters
from .passes import run_as_tasks, task_runner


@flow(name="ingest", task_runner=task_runner(), persist_result=False)
def ingest(paths: list[str] | None = None, archive: str | None = None) -> Tally:
    """Bring the archive up to date with every tool's usual folders, or with the files and folders
    that you name. With no paths, it then exchanges with your other machines, if `shared_folder` is set.

    Args:
        paths: Absolute paths of files, ZIPs or folders. Leave it empty for the usual and configured folders.
        archive: The archive folder, as an absolute path. Leave it empty for the worker's own.
    """
    launch = parameters.launch_of(paths, archive)
    beginning = nullcontext(launch.begun) if launch.begun else run.begin(launch.root, "ingest", launch.paths)
    with redacting(), beginning as current:
        run_as_tasks(current)
        summary = current.summary()
    get_run_logger().info(
        "Sessions: %d new, %d updated, %d unchanged.", summary.new, summary.updated, summary.unchanged
    )
    artifacts.sessions(summary)
    if not launch.paths and not launch.begun and load_settings(launch.root).shared_folder:
        get_run_logger().info("%s", sharing.exchange(launch.root))
    if summary.failed:
        failures = [launch.explain(failure) for failure in summary.failed]
        artifacts.failed_inputs(failures)
        raise parameters.InputsFailed(failures)
    return summary
