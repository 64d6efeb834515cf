"""The `maintenance` flow."""

from collections.abc import Callable

from prefect import flow

from ..archive.admin.upgrade import open_root
from ..archive.config import load_settings
from ..archive.errors import ThreadkeepError
from ..tasks import care
from ..tasks.failures import Withheld, withholding
from . import steps


@flow(name="maintenance", persist_result=False)
def maintenance(archive: str | None = None) -> None:
    """Back up, if `backup_folder` is set; collect garbage; prune the run history; checkpoint the databases."""
    root = open_root(archive)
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
