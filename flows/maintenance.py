"""The `maintenance` flow."""

from collections.abc import Callable

from prefect import flow

from threadkeep.archive.errors import ThreadkeepError
from threadkeep.archive.home import load_settings, locate
from threadkeep.flows import steps
from threadkeep.tasks import care
from threadkeep.tasks.failures import Withheld, withholding


@flow(name="maintenance", persist_result=False)
def maintenance(archive: str | None = None) -> None:
    """Back up, if `backup_folder` is set; collect garbage; prune the run history; checkpoint the databases."""
    root = locate(archive)
    folder = load_settings(root).backup_folder

    def back_up() -> str:
        if folder is None:
            return "Skipped: backup_folder is not set."
        care.back_up(root, folder)
        return f"Made in {folder}."

    def checkpoint() -> str:
        care.checkpoint(root)
        return "Done."

    jobs: dict[str, Callable[[], str]] = {
        "backup": back_up,
        "gc": lambda: f"{care.collect_garbage(root):,} bytes freed.",
        "prune history": lambda: f"{care.prune_history(root):,} runs dropped.",
        "checkpoint": checkpoint,
    }
    rows, failed = [], []
    for name, job in jobs.items():
        try:  # A backup disk that is unplugged must not stop the rest.
            with withholding():
                rows.append({"step": name, "outcome": job()})
        except Withheld as failure:
            rows.append({"step": name, "outcome": f"Failed: {failure}"})
            failed.append(f"{name}: {failure}")
    steps.report("maintenance", rows, "What each step did.")
    if failed:
        raise ThreadkeepError("; ".join(failed))
