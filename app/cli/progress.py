"""What a pass shows while it runs, and when it ends."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from threadkeep.cli.common import byte_size, counted, dim, print_json, warn

if TYPE_CHECKING:
    from rich.progress import Progress

    from threadkeep.schemas.results import Summary


class Display:
    """A bar on standard error, if that is a terminal and the work is long enough to see."""

    def __init__(self) -> None:
        self._bar: Progress | None = None

    def note(self, message: str) -> None:
        warn(message)

    def progress(self, stage: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich import progress as p
            from rich.console import Console

            columns = (
                p.SpinnerColumn(),
                "{task.description:<17}",
                p.BarColumn(),
                p.DownloadColumn(),
                p.TimeElapsedColumn(),
            )
            self._bar = p.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(stage)
            self._bar.start()
        # The bar would stop its clock when full, and convergence comes after the last byte.
        self._bar.update(self._bar.task_ids[0], description=stage, completed=done, total=max(total, done + 1))

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def run_pass(work: Callable[[Display], "Summary"], as_json: bool) -> "Summary":
    """Exits with 1 if any file could not be read."""
    display = Display()
    try:
        summary = work(display)
    finally:
        display.close()
    if as_json:
        print_json(summary)
    else:
        print_summary(summary)
    for failure in summary.failed:
        warn(f"Could not read {failure.path}: {failure.error}")
    if summary.failed:
        sys.exit(1)
    return summary


def print_summary(summary: "Summary") -> None:
    counts = f"{summary.new:,} new, {summary.updated:,} updated, {summary.unchanged:,} unchanged"
    click.echo(f"Sessions: {counts}. {counted(summary.problems, 'problem')}. {summary.seconds:.1f} s.")
    for stage in summary.stages:
        amount = byte_size(stage.bytes) if stage.bytes else ""
        click.echo(dim(f"  {stage.stage:<9}{stage.busy_seconds:6.2f} s {amount:>10}".rstrip()))
    if summary.problems:
        click.echo('Skipped records are kept, and listed by: threadkeep sql "FROM problems"')
