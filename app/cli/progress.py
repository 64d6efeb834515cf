"""What a pass shows while it runs, and when it ends."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

import click

from ...schemas.tallies import Failure, Tally
from .common import byte_size, counted, dim, print_json, warn, warn_of_missing

if TYPE_CHECKING:
    from rich.progress import Progress

_LONG_WORK_BYTES = 20_000_000


class Display:
    """Shows a pass's notes on standard error, and a progress bar if that is a terminal."""

    def __init__(self) -> None:
        self._bar: Progress | None = None

    def note(self, message: str) -> None:
        warn(message)

    def progress(self, stage: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            self._bar = _start_bar(stage)
        (task,) = self._bar.task_ids
        # A full bar stops its clock, but lineage and insights still follow the last byte.
        self._bar.update(task, description=stage, completed=done, total=max(total, done + 1))

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


class _WatchDisplay(Display):
    """Shows a bar for long work only."""

    def progress(self, stage: str, done: int, total: int) -> None:
        if total > _LONG_WORK_BYTES:
            super().progress(stage, done, total)


def _start_bar(stage: str) -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.SpinnerColumn(),
        "{task.description:<17}",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(stage)
    bar.start()
    return bar


@contextmanager
def until_stopped() -> Iterator[None]:
    """End a long-running command quietly at Ctrl-C, or at a service manager's SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def run_pass(work: Callable[[Display], Tally], as_json: bool) -> Tally:
    """Run one pass and print its summary. Exits with 1 if any file could not be read."""
    with closing(Display()) as display:
        summary = work(display)
    if as_json:
        print_json(summary)
    else:
        print_summary(summary)
    warn_of_missing(summary.missing)
    for failure in summary.failed:
        _warn_of_failure(failure)
    if summary.failed:
        sys.exit(1)
    return summary


def run_watcher(watch: Callable[[Display, Callable[[Tally], None]], None], as_json: bool) -> None:
    """Print a line for each pass that stored something. With `as_json`, end with one summary."""
    display = _WatchDisplay()
    total = Tally()
    started = time.perf_counter()

    def report(summary: Tally) -> None:
        display.close()
        _add_pass(total, summary)
        parsed_bytes = sum(stage.bytes for stage in summary.stages if stage.stage == "parse")
        if parsed_bytes:
            sessions = f"{summary.new:,} new, {summary.updated:,} updated"
            problems = counted(summary.problems, "problem")
            now = time.strftime("%H:%M:%S")
            click.echo(f"{now}  {byte_size(parsed_bytes)}: {sessions}, {problems}", err=as_json)

    with until_stopped(), closing(display):
        watch(display, report)
    if as_json:
        total.seconds = time.perf_counter() - started
        print_json(total)


def _add_pass(total: Tally, summary: Tally) -> None:
    """Add a pass to the total, and warn once of each missing folder, unreadable file and tool not
    understood.
    """
    total.new += summary.new
    total.updated += summary.updated
    total.problems += summary.problems
    if summary.not_understood.keys() - total.not_understood.keys():
        warn(_not_understood_line(summary.not_understood))
    total.not_understood = summary.not_understood
    total.warnings = summary.warnings
    newly_missing = [folder for folder in summary.missing if folder not in total.missing]
    warn_of_missing(newly_missing)
    total.missing += newly_missing
    for failure in summary.failed:
        if failure not in total.failed:
            total.failed.append(failure)
            _warn_of_failure(failure)


def _warn_of_failure(failure: Failure) -> None:
    warn(f"Could not read {failure.path}: {failure.error}")


def print_summary(summary: Tally) -> None:
    counts = f"{summary.new:,} new, {summary.updated:,} updated, {summary.unchanged:,} unchanged"
    problems = counted(summary.problems, "problem")
    failures = f" {counted(len(summary.failed), 'failure')}." if summary.failed else ""
    click.echo(f"Sessions: {counts}. {problems}.{failures} {summary.seconds:.1f} s.")
    for stage in summary.stages:
        amount = byte_size(stage.bytes) if stage.bytes else ""
        click.echo(dim(f"  {stage.stage:<9}{stage.busy_seconds:6.2f} s {amount:>10}".rstrip()))
    if summary.problems:
        click.echo('Skipped records are kept, and listed by: threadkeep sql "FROM problems"')
    if summary.not_understood:
        click.echo(_not_understood_line(summary.not_understood))
    for warning in summary.warnings:
        warn(f"{warning.path}: {warning.error}")


def _not_understood_line(by_tool: dict[str, int]) -> str:
    amounts = ", ".join(f"{counted(records, 'record')} of {origin}" for origin, records in by_tool.items())
    return f'Kept but not understood, so totals may be low: {amounts}. See: threadkeep sql "FROM not_understood"'
