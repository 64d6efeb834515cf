"""The `maintenance` flow."""

from prefect import allow_failure, flow
from prefect.futures import PrefectFuture

from ..archive.errors import ThreadkeepError
from ..tasks import maintenance as tasks
from ..tasks.failures import RedactedError
from . import artifacts, parameters


@flow(name="maintenance", persist_result=False)
def maintenance(archive: str | None = None) -> None:
    """Back up, if `backup_folder` is set; collect garbage; prune the run history; checkpoint the
    databases; sum up the week.

    Args:
        archive: The archive folder, as an absolute path. Leave it empty for the worker's own.
    """
    root = parameters.archive_root(archive)
    steps: dict[str, PrefectFuture[str]] = {}
    for task in (tasks.back_up, tasks.collect_garbage, tasks.prune_history, tasks.checkpoint):
        # A backup disk that is unplugged must not stop the rest.
        previous = [allow_failure(step) for step in list(steps.values())[-1:]]
        steps[task.name] = task.submit(root, wait_for=previous, return_state=False)
    rows = []
    failures = []
    for name, step in steps.items():
        try:
            rows.append({"step": name, "outcome": step.result()})
        except RedactedError as error:
            rows.append({"step": name, "outcome": f"Failed: {error}"})
            failures.append(f"{name}: {error}")
    artifacts.table("maintenance", rows, "What each step did.")
    try:
        artifacts.digest(tasks.sum_up_week.submit(root, return_state=False).result())
    except RedactedError as error:
        failures.append(f"digest: {error}")
    if failures:
        raise ThreadkeepError("; ".join(failures))
