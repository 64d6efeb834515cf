"""One pass of the pipeline: take the lock, see what there is to do, and run the stages until nothing is."""

import os
import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive import insights, sources, times
from threadkeep.archive.acquire import discover
from threadkeep.archive.acquire.discover import Place
from threadkeep.archive.care import gc
from threadkeep.archive.errors import DamagedError, ThreadkeepError
from threadkeep.archive.home import load_settings
from threadkeep.archive.lineage import settle
from threadkeep.archive.meaning import embedding
from threadkeep.archive.parse import cursors
from threadkeep.archive.pipeline import stages
from threadkeep.archive.pipeline.lanes import Lanes
from threadkeep.archive.pipeline.running import Dispatcher, Runner, run_directly
from threadkeep.archive.pipeline.running import Observer as Observer
from threadkeep.archive.pipeline.stages import Work
from threadkeep.archive.search import indexing, normal
from threadkeep.archive.store import catalog, derived, durable, history, markers
from threadkeep.archive.store.files import make_folder
from threadkeep.archive.store.lock import pipeline_lock
from threadkeep.schemas.settings import MIB, Settings
from threadkeep.schemas.tallies import Failure, Tally

READING_VERSION = 1  # Raise it when framing, row building or lineage would give other rows from the same bytes.
PROCESSES_ABOVE = 24 * MIB


def recipe(settings: Settings) -> str:
    """Everything that the derived tiers are a function of, apart from the durable ones."""
    return f"reading={READING_VERSION} search={normal.VERSION} cap={settings.max_record_bytes} {sources.versions()}"


class Plan(NamedTuple):
    scan: discover.Scan
    work: Work
    size: int  # About how many bytes the work comes to.


class Pass(Dispatcher):
    def __init__(self, plan: Callable[[], Plan], observer: Observer | None, began: float) -> None:
        self.scan, work, size = plan()
        workers = work.settings.workers or min(os.cpu_count() or 1, 8)
        super().__init__(work, Lanes(workers if size > PROCESSES_ABOVE else 0), observer)
        work.search_rests_below = size // 24 if workers <= 2 else 0
        self._plan, self._began = plan, began
        self.flow_run_id: str | None = None
        self._unchanged = 0

    @property
    def has_work(self) -> bool:
        return self.work.is_landing() or bool(self.work.owed)

    def run(self, runner: Runner = run_directly) -> None:
        """A damaged blob is mended from the source files, if they still have its bytes, and the pass goes on."""
        try:
            super().run(runner)
        except DamagedError:
            from threadkeep.archive.care import healing

            healed = healing.heal(self.work.root, self.work.source)
            if healed.lost or not healed.blobs:
                raise
            problems, (self.scan, self.work, _) = self.work.problems, self._plan()
            self.work.problems = problems
            self.lanes.reopen()
            super().run(runner)

    def sessions_met(self) -> set[int]:
        """Those in the files that it looked at."""
        with derived.reading(self.work.generation) as index:
            versions = str(catalog.versions_at(self.work.source, self.scan.paths))
            return {session for (session,) in index.execute(stages.SQL["sessions_in"], (versions, 0))}

    def summary(self) -> Tally:
        self._unchanged = len(self.sessions_met() - self.work.new - self.work.updated)
        return self.figures()

    def figures(self) -> Tally:
        """The summary so far. It reads nothing, so it can be had after any failure."""
        work = self.work
        return Tally(
            new=len(work.new), updated=len(work.updated - work.new), unchanged=self._unchanged, problems=work.problems,
            files=len(self.scan.paths), failed=[Failure(path=path, error=error) for path, error in work.failures],
            looked_in=[discover.printable(str(place.path)) for place in self.scan.places],
            stages=[timing for timing in self.timings.values() if timing.batches],
            seconds=time.perf_counter() - self._began,
        )  # fmt: skip


def _generation(root: Path, source: sqlite3.Connection, wanted: str, rebuild: bool) -> Path:
    """The generation to write to. Readers stay on a usable current one until its successor is whole."""
    current, unfinished = derived.pointed_at(root, "current"), derived.pointed_at(root, "next")
    if unfinished and not rebuild and derived.is_built_by(unfinished, wanted):
        return unfinished
    if current and not rebuild and derived.is_built_by(current, wanted):
        return current
    generation = derived.begin_generation(root, wanted)
    if current is None and not catalog.versions(source):
        derived.switch_to(root, generation)
    return generation


def _plan(
    root: Path, generation: Path, settings: Settings, source: sqlite3.Connection, places: list[Place], few: bool
) -> Plan:
    """With `few`, it reads nothing that grows with the archive, and so leaves older debts to the next whole pass."""
    scan = discover.scan(root, source, places, settings, few=few)
    owed, debts = list[cursors.Cursor](), {"search": 0}
    if not few:
        with derived.reading(generation, search=True) as index:
            owed = cursors.owed(index, catalog.versions(source))
            debts = {"lineage": settle.owed(index), "search": indexing.owed(index), "insights": insights.owed(index)}
            debts["embedding"] = embedding.owed(root, generation, settings)
    changed = {candidate.key.path for candidate in scan.changed}
    behind = {c.version.id: c.version for c in owed if changed and _file_of(c.version.path, changed)}
    size = sum(file.new_bytes for file in scan.changed) + sum(c.remaining for c in owed) + debts["search"] * 1000
    work = Work(
        root, generation, settings, source, deque(scan.changed),
        deque(cursor for cursor in owed if cursor.version.id not in behind),
        {stage for stage, debt in debts.items() if debt}, min(max(size // 8, 16 * MIB), 64 * MIB), behind,
        failures=list(scan.failures), unquiet=set() if few else None,
    )  # fmt: skip
    return Plan(scan, work, size)


def _file_of(path: str, files: set[str]) -> bool:
    """Whether `path` is one of the files, or a member of one."""
    while path and path not in files:
        path = path.rpartition("/")[0]
    return bool(path)


@contextmanager
def begin(
    root: Path, command: str, paths: Sequence[Path] | None, observer: Observer | None = None, *,
    rebuild: bool = False, only: list[Place] | None = None,
) -> Iterator[Pass]:  # fmt: skip
    """With no `paths`, the usual and configured folders are read; with None, nothing is acquired.

    `only` narrows the pass to what the watcher saw change. Such a pass is recorded only if it fails.
    """
    began, started_at, settings = time.perf_counter(), times.now(), load_settings(root)
    with pipeline_lock(root, observer.note if observer else None):
        durable.prepare(root)
        shutil.rmtree(root / "staging", ignore_errors=True)
        make_folder(root / "staging")
        with durable.connect(root, "source") as source:
            in_use = derived.pointed_at(root, "current")
            generation = _generation(root, source, f"{recipe(settings)} forgotten={markers.stamp(root)}", rebuild)
            few = only is not None and generation == in_use
            places = [] if paths is None else discover.places(paths, settings, discover.local_host(source, settings))
            places = (only or []) if few else places
            current = Pass(partial(_plan, root, generation, settings, source, places, few), observer, began)
            had_work, error = current.has_work, None
            try:
                with derived.logs_kept(generation), closing(current.lanes):
                    yield current
                if not few and not current.has_work:
                    derived.switch_to(root, generation)
                gc.tidy(root, source)
            except BaseException as failure:
                error = _told(failure)
                raise
            finally:
                if had_work and (error or not few):
                    history.record(root, command, current.flow_run_id, started_at, current.figures(), error)


def _told(failure: BaseException) -> str:
    if not isinstance(failure, Exception):
        return "Interrupted."
    text = str(failure) if isinstance(failure, ThreadkeepError) else f"{type(failure).__name__}: {failure}"
    return text.encode("utf-8", "backslashreplace").decode()


def sync(root: Path, paths: Sequence[Path] = (), observer: Observer | None = None) -> Tally:
    with begin(root, "sync", paths, observer) as current:
        current.run()
        return current.summary()


def rebuild(root: Path, observer: Observer | None = None) -> Tally:
    with durable.connect(root, "source"), begin(root, "rebuild", None, observer, rebuild=True) as current:
        current.run()
        return current.summary()
