"""One pass of the pipeline: take the lock, see what there is to do, and run the stages until nothing is."""

import os
import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from threadkeep.archive import insights, sources, times
from threadkeep.archive.acquire import discover
from threadkeep.archive.home import load_settings
from threadkeep.archive.lineage import settle
from threadkeep.archive.meaning import embedding
from threadkeep.archive.parse import cursors
from threadkeep.archive.pipeline.lanes import Lanes
from threadkeep.archive.pipeline.stages import STAGES, Stage, Work
from threadkeep.archive.search import indexing, normal
from threadkeep.archive.store import catalog, derived, durable, history
from threadkeep.archive.store.files import make_folder
from threadkeep.archive.store.lock import pipeline_lock
from threadkeep.archive.store.statements import statements
from threadkeep.schemas.results import Failure, StageTiming, Summary
from threadkeep.schemas.settings import MIB, Settings

SQL = statements(__file__)
READING_VERSION = 1  # Raise it when framing, row building or lineage would give other rows from the same bytes.
PROCESSES_ABOVE = 24 * MIB
# Runs one batch of the named stage, and returns its result. The flow passes one that makes it a task.
Runner = Callable[[str, Callable[[], Any]], Any]


class Observer(Protocol):
    def note(self, message: str) -> None: ...

    def progress(self, stage: str, done: int, total: int) -> None: ...


def recipe(settings: Settings) -> str:
    """Everything that the derived tiers are a function of, apart from the durable ones."""
    return f"reading={READING_VERSION} search={normal.VERSION} cap={settings.max_record_bytes} {sources.versions()}"


def run_directly(stage: str, batch: Callable[[], Any]) -> Any:
    return batch()


class Pass:
    def __init__(self, work: Work, scan: discover.Scan, lanes: Lanes, observer: Observer | None, began: float) -> None:
        self.work, self.scan, self.lanes, self._observer, self._began = work, scan, lanes, observer, began
        self.timings = {stage.name: StageTiming(stage=stage.name) for stage in STAGES}
        self.flow_run_id: str | None = None
        self._unchanged = 0
        self._idle_since: dict[str, float] = {}

    @property
    def has_work(self) -> bool:
        return self.work.is_landing() or bool(self.work.owed)

    def run(
        self, runner: Runner = run_directly, stages: Sequence[Stage] = STAGES, until: Callable[[], bool] = bool
    ) -> None:
        """Run batches side by side, as the lanes allow. None is started once `until()` is true."""
        running: dict[Future[tuple[Any, float]], Stage] = {}
        most = 1 if self.lanes.in_process else sum(self.lanes.widths.values())
        with ThreadPoolExecutor(most) as threads:
            try:
                while True:
                    # Later stages go first, which keeps little in flight; in one process, batches should be few.
                    for stage in () if until() else stages if self.lanes.in_process else reversed(stages):
                        while len(running) < most and (batch := self._start(stage, running)):
                            running[threads.submit(copy_context().run, runner, stage.name, batch)] = stage
                    if not running:
                        return
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        self._finish(running.pop(future), *future.result())
            except BaseException:
                self.lanes.close()
                raise

    def _start(self, stage: Stage, running: dict[Any, Stage]) -> Callable[[], tuple[Any, float]] | None:
        in_lane = sum(other.lane == stage.lane for other in running.values())
        if in_lane >= self.lanes.widths[stage.lane] or not (batch := stage.next_batch(self.work)):
            return None
        self.work.running[stage.name] = self.work.running.get(stage.name, 0) + 1
        if (since := self._idle_since.pop(stage.name, None)) is not None:
            self.timings[stage.name].waiting_seconds += time.perf_counter() - since
        return partial(_timed, partial(self.lanes.run, stage.lane, batch.function, *batch.arguments))

    def _finish(self, stage: Stage, result: Any, seconds: float) -> None:
        work, timing, began = self.work, self.timings[stage.name], time.perf_counter()
        work.running[stage.name] -= 1
        amount = stage.finish(work, result)
        timing.batches += 1
        timing.bytes += amount.bytes
        timing.rows += amount.rows
        timing.busy_seconds += seconds + time.perf_counter() - began
        if not work.running[stage.name]:
            self._idle_since[stage.name] = time.perf_counter()
        if self._observer:
            done = self.timings["parse"].bytes
            left = sum(file.new_bytes for file in work.to_acquire) + sum(cursor.remaining for cursor in work.to_parse)
            self._observer.progress(stage.name, done, max(done + left, self.timings["acquire"].bytes))

    def summary(self) -> Summary:
        work = self.work
        with derived.reading(work.generation) as index:
            versions = str(catalog.versions_at(work.source, self.scan.paths))
            met = {session for (session,) in index.execute(SQL["sessions_in"], (versions,))}
        self._unchanged = len(met - work.new - work.updated)
        return self.figures()

    def figures(self) -> Summary:
        """The summary so far. It reads nothing, so it can be had after any failure."""
        work = self.work
        return Summary(
            new=len(work.new), updated=len(work.updated - work.new), unchanged=self._unchanged, problems=work.problems,
            files=len(self.scan.paths), failed=[Failure(path=path, error=error) for path, error in work.failures],
            looked_in=[str(place.path) for place in self.scan.places],
            stages=[timing for timing in self.timings.values() if timing.batches],
            seconds=time.perf_counter() - self._began,
        )  # fmt: skip


def _timed(batch: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return batch(), time.perf_counter() - began


def _generation(root: Path, wanted: str, rebuild: bool) -> Path:
    """The generation to write to. Readers stay on a usable current one until its successor is whole."""
    current, unfinished = derived.pointed_at(root, "current"), derived.pointed_at(root, "next")
    if unfinished and not rebuild and derived.is_built_by(unfinished, wanted):
        return unfinished
    if current and not rebuild and derived.is_built_by(current, wanted):
        return current
    generation = derived.begin_generation(root, wanted)
    if current is None:
        derived.switch_to(root, generation)
    return generation


def _plan(
    root: Path, generation: Path, settings: Settings, source: sqlite3.Connection, scan: discover.Scan
) -> tuple[Work, int]:
    """The work, and about how many bytes it comes to."""
    with derived.reading(generation, search=True) as index, durable.connect(root, "user") as user:
        owed = cursors.owed(index, catalog.versions(source))
        debts = {"lineage": settle.owed(index), "search": indexing.owed(index), "insights": insights.owed(index)}
        debts["embedding"] = embedding.owed(root, generation, settings)
        forgotten = frozenset(session for (session,) in user.execute(SQL["forgotten"]))
    changed = {candidate.key.path for candidate in scan.changed}
    behind = {c.version.id: c.version for c in owed if changed and _file_of(c.version.path, changed)}
    size = sum(file.new_bytes for file in scan.changed) + sum(c.remaining for c in owed) + debts["search"] * 1000
    work = Work(
        root, generation, settings, source, forgotten, deque(scan.changed),
        deque(cursor for cursor in owed if cursor.version.id not in behind),
        {stage for stage, debt in debts.items() if debt}, min(max(size // 8, 16 * MIB), 64 * MIB), behind,
        failures=list(scan.failures),
    )  # fmt: skip
    return work, size


def _file_of(path: str, files: set[str]) -> bool:
    """Whether `path` is one of the files, or a member of one."""
    while path and path not in files:
        path = path.rpartition("/")[0]
    return bool(path)


@contextmanager
def begin(
    root: Path, command: str, paths: Sequence[Path] | None, observer: Observer | None = None, *, rebuild: bool = False
) -> Iterator[Pass]:
    """With no `paths`, the usual and configured folders are read; with None, nothing is acquired."""
    began, started_at, settings = time.perf_counter(), times.now(), load_settings(root)
    with pipeline_lock(root, observer.note if observer else None):
        durable.prepare(root)
        shutil.rmtree(root / "staging", ignore_errors=True)
        make_folder(root / "staging")
        generation = _generation(root, recipe(settings), rebuild)
        with durable.connect(root, "source") as source:
            places = [] if paths is None else discover.places(paths, settings, discover.local_host(source, settings))
            scan = discover.scan(root, source, places, settings)
            work, size = _plan(root, generation, settings, source, scan)
            workers = settings.workers or min(os.cpu_count() or 1, 8)
            with closing(Lanes(workers if size > PROCESSES_ABOVE else 0)) as lanes:
                current = Pass(work, scan, lanes, observer, began)
                had_work, error = current.has_work, None
                try:
                    yield current
                    if generation != derived.pointed_at(root, "current") and not current.has_work:
                        derived.switch_to(root, generation)
                except BaseException as failure:
                    error = str(failure) or type(failure).__name__
                    raise
                finally:
                    if had_work:
                        history.record(root, command, current.flow_run_id, started_at, current.figures(), error)


def sync(root: Path, paths: Sequence[Path] = (), observer: Observer | None = None) -> Summary:
    with begin(root, "sync", paths, observer) as current:
        current.run()
        return current.summary()


def rebuild(root: Path, observer: Observer | None = None) -> Summary:
    with durable.connect(root, "source"), begin(root, "rebuild", None, observer, rebuild=True) as current:
        current.run()
        return current.summary()
