"""One pass of the pipeline: take the lock, plan the work, run the graph, and put the result in use."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ...schemas.settings import Settings
from ...schemas.tallies import Failure, Tally
from ..acquire import scanner, walker
from ..annotations import former_ids
from ..config import load_settings
from ..erasure import cleanup
from ..errors import DamagedError, ThreadkeepError
from ..ids import public
from ..repair import recovery
from ..store import accounts, catalog, compaction, durable_db, generations, history, last_pass
from ..store.files import make_folder
from ..store.lock import pipeline_lock
from . import failed_inputs, idle, pools, recipes, retry_policy, successor
from .graph import MAX_WAITING_COMMITS, Graph, Outcome, Submit
from .plan import Changes, Plan
from .stages import Context
from .threads import on_threads

if TYPE_CHECKING:
    from ..workers import Pool

logger = logging.getLogger(__name__)

_OPTIONAL_STAGES = {"insights", "embedding"}  # An index can be searched and read without them.

# Given how many tasks may be under way at once, it provides a `submit`, and on leaving waits for
# what is running.
Runner = Callable[[int], AbstractContextManager[Submit]]


class Observer(Protocol):
    def note(self, message: str) -> None: ...

    def progress(self, stage: str, done: int, total: int) -> None: ...


class Pass:
    def __init__(
        self,
        root: Path,
        generation: Path,
        settings: Settings,
        source: sqlite3.Connection,
        places: list[walker.Place],
        changes: Changes | None,
        observer: Observer | None,
        entry: history.Entry,
        pool: "Pool | None" = None,
    ) -> None:
        self.root = root
        self.entry = entry
        self._source = source
        self._places = places
        self._observer = observer
        self._met: set[int] = set()
        self._unchanged = 0
        self.plan = Plan(root, generation, settings, source, places, changes)
        self.outcome = Outcome(unreadable=list(self.plan.scan.failures))
        self.context = Context(root, generation, settings, pool or pools.pool_for(self.plan.size, settings))

    @property
    def has_work(self) -> bool:
        return self.plan.has_input or bool(self.plan.pending_stages)

    def run(self, runner: Runner = on_threads) -> None:
        """Run the graph. Raises the error of a stage that failed, once the others have finished."""
        self._run_graph(runner)
        if any(failure.is_damaged for failure in self.outcome.unparsed):
            self._mend_blobs(runner)
        if self.outcome.unparsed:
            self._fall_back_to_current_index(runner)

    def _run_graph(self, runner: Runner) -> None:
        context = self.context
        width = 1
        if context.cluster:
            width = context.cluster.width
        elif context.pool:
            width = pools.workers_for(context.settings)
        # Beside those that read: the commits that wait, the one that runs, and a search batch.
        tasks_at_once = width + MAX_WAITING_COMMITS + 2 if context.pool or context.cluster else 1
        with runner(tasks_at_once) as submit:
            try:
                Graph(context, self.plan, self.outcome, submit, width, self.show_progress).run()
            except BaseException:
                context.close()  # So that the runner has no batch left to wait for.
                raise
        unreadable = list(dict.fromkeys(self.outcome.unreadable))
        self.outcome.unreadable = failed_inputs.explain(self._places, unreadable)
        for name, error in self.outcome.failed_stages.items():
            if self._observer:
                place = retry_policy.with_place(error, "its work is still pending, and the next run will do it.")
                self._observer.note(f"The {name} stage failed. {place}")
        for error in self.outcome.failed_stages.values():
            raise error

    def _mend_blobs(self, runner: Runner) -> None:
        """The source files or a backup may still have the bytes of a damaged blob."""
        from ..repair import blobs  # It loads pydantic.

        if blobs.heal(self.root, self._source).blobs:
            self.outcome.unparsed.clear()
            self._run_again(self.context.generation, runner)

    def _fall_back_to_current_index(self, runner: Runner) -> None:
        """A new index that cannot be finished would lack what the current one has.

        New rows then go to the latter.
        """
        current = generations.pointed_at(self.root, "current")
        wanted = recipes.recipe(self.root, self.context.settings)
        if current and current != self.context.generation and recipes.can_extend(current, wanted):
            self.outcome.new.clear()
            self._run_again(current, runner)

    def _run_again(self, generation: Path, runner: Runner) -> None:
        self.context.generation = generation
        self.plan = Plan(self.root, generation, self.context.settings, self._source, self._places, self.plan.changes)
        self._run_graph(runner)

    def show_progress(self, stage: str) -> None:
        if self._observer:
            done = self.context.timings.bytes_of("parse")
            total = max(done + self.plan.bytes_left(), self.context.timings.bytes_of("acquire"))
            self._observer.progress(stage, done, total)
        self.entry.update(self.figures)

    def summary(self) -> Tally:
        self._met = self.plan.sessions_met()
        self._unchanged = len(self._met - self.outcome.new - self.outcome.updated)
        tally = self.figures()
        with generations.reading(self.context.generation) as index:
            tally.not_understood = accounts.not_understood(index)
        tally.warnings = [Failure(path, warning) for path, warning in catalog.warnings(self._source)]
        return tally

    def idle_summary(self) -> Tally | None:
        """What the next pass would say if no file changed. None if it would have something to do or to report."""
        tally = self.summary()
        if self.has_work or tally.failed or tally.missing:
            return None
        return replace(tally, new=0, updated=0, unchanged=len(self._met), problems=0, stages=[])

    def figures(self) -> Tally:
        """The summary so far. It reads nothing, so it can be had after any failure."""
        outcome = self.outcome
        failures = [
            *outcome.unreadable,
            *((failure.path, failure.error) for failure in outcome.unparsed),
            *((f"session {public(session)}", error) for session, error in outcome.failed_sessions.items()),
        ]
        return Tally(
            new=len(outcome.new),
            updated=len(outcome.updated - outcome.new),
            unchanged=self._unchanged,
            problems=outcome.problems,
            files=len(self.plan.scan.paths),
            failed=[Failure(path=path, error=error) for path, error in dict.fromkeys(failures)],
            missing=self.plan.scan.missing,
            looked_in=[walker.printable(str(place.path)) for place in self._places],
            stages=self.context.timings.so_far(),
            seconds=time.perf_counter() - self.entry.began,
        )

    @property
    def is_readable(self) -> bool:
        """Whether all that can be parsed now can also be searched and shown."""
        return not self.plan.has_input and self.plan.pending_stages <= _OPTIONAL_STAGES

    def conclude(self) -> None:
        """Put a new index in use, and finish removing what was forgotten."""
        failed_inputs.record(self._source, self._places, self.outcome.unreadable)
        self._switch_index()
        successor.scrub_kept(self.root)
        # A whole pass always looks, as the one that changed an id may have been interrupted.
        if self.plan.changes is None or self.outcome.new or self.outcome.updated:
            former_ids.follow(self.root, self.context.generation)
        cleanup.finish(self.root, self._source)
        compaction.merge_small(self.root, self._source)

    def _switch_index(self) -> None:
        root = self.root
        generation = self.context.generation
        in_use = generations.pointed_at(root, "current")
        if generation == in_use and self.outcome.unparsed:
            # An unfinished successor is tried again by the next pass, unless it would only be the
            # same.
            successor = generations.pointed_at(root, "next")
            if generations.recipe_of(successor) == generations.recipe_of(in_use):
                generations.switch_to(root, generation)
        elif self.plan.changes is None and self.is_readable:
            if not any(failure.is_damaged for failure in self.outcome.unparsed):
                generations.point(root, "kept", None)
            elif generations.pointed_at(root, "kept") is None:
                generations.point(root, "kept", in_use)
            generations.switch_to(root, generation)


@contextmanager
def begin(
    root: Path,
    command: str,
    paths: Sequence[Path] | None,
    observer: Observer | None = None,
    *,
    rebuild: bool = False,
    changes: Changes | None = None,
    wrote_before: bool = False,
    pool: "Pool | None" = None,
) -> Iterator[Pass]:
    """Take the lock and plan a pass.

    With no `paths`, the usual and configured folders are read; with None, none.

    `changes` narrows it to what the watcher saw. Such a pass is recorded only if it fails.
    `wrote_before` is for a process that runs many passes, which must stop once another version has
    written.
    """
    entry = history.Entry(root, command)
    settings = load_settings(root)
    with pipeline_lock(root, observer.note if observer else None):
        durable_db.create(root)
        shutil.rmtree(root / "staging", ignore_errors=True)
        make_folder(root / "staging")
        with durable_db.connect(root, "source") as source:
            recipes.claim(source, take_over=rebuild, wrote_before=wrote_before)
            recovered = recovery.reconcile(root, source)
            if recovered and observer:
                observer.note(f"source.db was older than the index. Files that were brought back: {recovered:,}.")
            generation, is_in_use_as_it_was = _generation(root, source, recipes.recipe(root, settings), rebuild)
            if not is_in_use_as_it_was:
                changes = None
            places = []
            if changes:
                places = changes.places
            elif paths is not None:
                places = walker.places(paths, settings, scanner.local_host(source, settings))
            current = Pass(root, generation, settings, source, places, changes, observer, entry, pool)
            logger.info(
                "%s: %d files changed, about %d bytes of work",
                command,
                len(current.plan.scan.changed),
                current.plan.size,
            )
            with _recorded(current), _concluded(current):
                yield current
            next_summary = current.idle_summary() if paths is not None and not paths and not changes else None
        # Reading a named export says nothing of how current the agents' folders are.
        if paths is not None and (not paths or not last_pass.covered_usual_folders(root)):
            last_pass.note(root, of_usual_folders=not paths)
        if next_summary and load_settings(root) == settings:  # They may have been edited meanwhile.
            idle.keep(root, current.plan.scan.stamp, next_summary)


@contextmanager
def _concluded(current: Pass) -> Iterator[None]:
    try:
        with generations.logs_kept(current.context.generation):
            try:
                yield
            finally:
                current.context.close()
    except Exception:
        if current.outcome.failed_stages and current.is_readable:
            current.conclude()
        raise
    current.conclude()


@contextmanager
def _recorded(current: Pass) -> Iterator[None]:
    """The run is listed from its start, so that one which is killed is listed too."""
    had_work = current.has_work
    is_listed = had_work and current.plan.changes is None
    if is_listed:
        current.entry.save(current.figures(), history.UNFINISHED)
    try:
        yield
    except BaseException as error:
        if had_work:
            current.entry.save(current.figures(), retry_policy.describe(error))
        raise
    if is_listed:
        current.entry.save(current.figures(), None)


def _generation(root: Path, source: sqlite3.Connection, wanted: dict[str, Any], rebuild: bool) -> tuple[Path, bool]:
    """Return the generation to write to, and whether it is the current one, unchanged.

    Readers stay on a usable current one until its successor is whole.
    """
    current = generations.pointed_at(root, "current")
    if wanted["forgotten"] and generations.recipe_of(current).get("forgotten") not in (None, wanted["forgotten"]):
        cleanup.erase_before_parsing(root, source)
    if not rebuild:
        for candidate in (generations.pointed_at(root, "next"), current):
            if candidate and generations.recipe_of(candidate) == wanted:
                return candidate, candidate == current
        if current and generations.recipe_of(current):
            generation = successor.begin(root, source, current, wanted)
            if generation:
                return generation, False
    generation = generations.begin_generation(root, wanted)
    logger.info("Building the index %s", generation.name)
    if current is None and not catalog.versions(source):
        generations.switch_to(root, generation)
    return generation, False


def sync(root: Path, paths: Sequence[Path] = (), observer: Observer | None = None, pool: "Pool | None" = None) -> Tally:
    with begin(root, "sync", paths, observer, pool=pool) as current:
        current.run()
        return current.summary()


def rebuild(root: Path, observer: Observer | None = None) -> Tally:
    with durable_db.connect(root, "source"), begin(root, "rebuild", None, observer, rebuild=True) as current:
        current.run()
        summary = current.summary()
    for failure in current.outcome.unparsed:
        error = DamagedError if failure.is_damaged else ThreadkeepError
        raise error(f"The index could not be built whole, because of {failure.path}: {failure.error}")
    return summary
