"""What a pass shows while it runs, and when it ends."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

import click

from .common import byte_size, counted, dim, print_json, warn, warn_of_missing

if TYPE_CHECKING:
    from rich.progress import Progress

    from ...schemas.tallies import Tally


_LONG_WORK = 20_000_000  # Bytes.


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
        self._bar = None


class _WatchDisplay(Display):
    """A bar for long work only."""

    def progress(self, stage: str, done: int, total: int) -> None:
        if total > _LONG_WORK:
            super().progress(stage, done, total)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C, or a service manager's SIGTERM, is how a command that runs for ever is meant to end."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def run_pass(work: Callable[[Display], "Tally"], as_json: bool) -> "Tally":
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
    warn_of_missing(summary.missing)
    for failure in summary.failed:
        warn(f"Could not read {failure.path}: {failure.error}")
    if summary.failed:
        sys.exit(1)
    return summary


def run_watcher(watch: Callable[[Display, Callable[["Tally"], None]], None], as_json: bool) -> None:
    """A line for each pass that stored something. With `as_json`, one summary of them all, at the end."""
    from ...schemas.tallies import Tally

    display, total, began = _WatchDisplay(), Tally(), time.perf_counter()

    def report(summary: Tally) -> None:
        display.close()
        for count in ("new", "updated", "problems"):
            setattr(total, count, getattr(total, count) + getattr(summary, count))
        newly_missing = [folder for folder in summary.missing if folder not in total.missing]
        warn_of_missing(newly_missing)
        total.missing += newly_missing
        for failure in summary.failed:
            if failure not in total.failed:
                total.failed.append(failure)
                warn(f"Could not read {failure.path}: {failure.error}")
        if size := sum(stage.bytes for stage in summary.stages if stage.stage == "parse"):
            sessions = f"{summary.new:,} new, {summary.updated:,} updated, {counted(summary.problems, 'problem')}"
            click.echo(f"{time.strftime('%H:%M:%S')}  {byte_size(size)}: {sessions}", err=as_json)

    with until_stopped(), closing(display):
        watch(display, report)
    if as_json:
        total.seconds = time.perf_counter() - began
        print_json(total)


def print_summary(summary: "Tally") -> None:
    counts = f"{summary.new:,} new, {summary.updated:,} updated, {summary.unchanged:,} unchanged"
    click.echo(f"Sessions: {counts}. {counted(summary.problems, 'problem')}. {summary.seconds:.1f} s.")
    for stage in summary.stages:
        amount = byte_size(stage.bytes) if stage.bytes else ""
        click.echo(dim(f"  {stage.stage:<9}{stage.busy_seconds:6.2f} s {amount:>10}".rstrip()))
    if summary.problems:
        click.echo('Skipped records are kept, and listed by: threadkeep sql "FROM problems"')
