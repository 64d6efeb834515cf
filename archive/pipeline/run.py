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
from typing import Any, NamedTuple

from ...schemas.settings import MIB, Settings
from ...schemas.tallies import Failure, Tally
from .. import insights, times
from ..acquire import scanner
from ..acquire.scanner import Place
from ..annotations import former_ids
from ..config import load_settings
from ..embeddings import embedder
from ..erasure import cleanup
from ..errors import DamagedError, ThreadkeepError
from ..lineage import settle
from ..parse import cursors
from ..parse.cursors import Unparsed
from ..repair import recovery
from ..search import indexer
from ..store import catalog, compaction, durable_db, generations, history
from ..store.files import make_folder
from ..store.lock import pipeline_lock
from . import recipes, stages
from .lanes import Lanes
from .running import Dispatcher, Runner, run_directly
from .running import Observer as Observer
from .stages import Work

PROCESSES_ABOVE = 24 * MIB
BATCH_STALLS = 30  # A batch that reads only the archive may take this many times `stall_seconds`.
_OPTIONAL_STAGES = {"insights", "embedding"}  # An index can be searched and read without them.


class Plan(NamedTuple):
    scan: scanner.Scan
    work: Work
    size: int  # About how many bytes the work comes to.


class Pass(Dispatcher):
    def __init__(self, plan: Callable[[Path], Plan], generation: Path, observer: Observer | None, began: float) -> None:
        self.scan, work, size = plan(generation)
        workers = work.settings.workers or min(os.cpu_count() or 1, 8)
        super().__init__(
            work, Lanes(workers if size > PROCESSES_ABOVE else 0, work.settings.stall_seconds * BATCH_STALLS), observer
        )
        work.search_rests_below = size // 24 if workers <= 2 else 0
        self._plan, self._began = plan, began
        self.flow_run_id: str | None = None
        self._unchanged = 0

    @property
    def has_work(self) -> bool:
        return self.work.is_landing() or bool(self.work.owed)

    def run(self, runner: Runner = run_directly) -> None:
        """A damaged blob is mended from the source files, if they still have its bytes, and the pass goes on."""
        super().run(runner)
        if any(failure.is_damaged for failure in self.work.unparsed):
            from ..repair import blobs as blob_repair

            if blob_repair.heal(self.work.root, self.work.source).blobs:
                self._run_again(self.work.generation, runner, [])
        root = self.work.root
        current = generations.pointed_at(root, "current")
        is_incomplete = bool(self.work.unparsed) and current != self.work.generation
        if is_incomplete and current and recipes.can_extend(current, recipes.recipe(root, self.work.settings)):
            # The new index would lack what the current one has, so new rows go on into the current one.
            self._run_again(current, runner, self.work.unparsed)

    def _run_again(self, generation: Path, runner: Runner, unparsed: list[Unparsed]) -> None:
        before = self.work
        _, self.work, _ = self._plan(generation)
        self.work.problems = before.problems
        if generation == before.generation:
            self.work.new = before.new
        super().run(runner)
        self.work.failures = list(dict.fromkeys(before.failures + self.work.failures))
        self.work.unparsed = list(dict.fromkeys(unparsed + self.work.unparsed))

    @property
    def is_readable(self) -> bool:
        """Whether all that can be parsed now can also be searched and shown."""
        return not self.work.is_landing() and self.work.owed <= _OPTIONAL_STAGES

    def sessions_met(self) -> set[int]:
        """Those in the files that it looked at."""
        with generations.reading(self.work.generation) as index:
            versions = str(catalog.versions_at(self.work.source, self.scan.paths))
            return {session for (session,) in index.execute(stages.SQL["sessions_in"], (versions, 0))}

    def summary(self) -> Tally:
        self._unchanged = len(self.sessions_met() - self.work.new - self.work.updated)
        return self.figures()

    def figures(self) -> Tally:
        """The summary so far. It reads nothing, so it can be had after any failure."""
        work = self.work
        return Tally(
            new=len(work.new),
            updated=len(work.updated - work.new),
            unchanged=self._unchanged,
            problems=work.problems,
            files=len(self.scan.paths),
            failed=[Failure(path=path, error=error) for path, error in work.all_failures()],
            missing=self.scan.missing,
            looked_in=[scanner.printable(str(place.path)) for place in self.scan.places],
            stages=[timing for timing in self.timings.values() if timing.batches],
            seconds=time.perf_counter() - self._began,
        )


def _generation(root: Path, source: sqlite3.Connection, wanted: dict[str, Any], rebuild: bool) -> Path:
    """The generation to write to. Readers stay on a usable current one until its successor is whole."""
    current = generations.pointed_at(root, "current")
    for candidate in () if rebuild else (generations.pointed_at(root, "next"), current):
        if candidate and generations.recipe_of(candidate) == wanted:
            return candidate
    generation = generations.begin_generation(root, wanted)
    if current is None and not catalog.versions(source):
        generations.switch_to(root, generation)
    return generation


def _plan(
    root: Path, settings: Settings, source: sqlite3.Connection, places: list[Place], few: bool, generation: Path
) -> Plan:
    """With `few`, it reads nothing that grows with the archive, and so leaves older debts to the next whole pass."""
    scan = scanner.scan(root, source, places, settings, few=few)
    owed, debts = list[cursors.Cursor](), {"search": 0}
    if not few:
        with generations.reading(generation, search=True) as index:
            owed = cursors.pending(index, catalog.versions(source))
            debts = {
                "lineage": settle.pending(index),
                "search": indexer.pending(index),
                "insights": insights.pending(index),
            }
            debts["embedding"] = embedder.pending(root, generation, settings)
    changed = {candidate.key.path for candidate in scan.changed}
    behind = {c.version.id: c.version for c in owed if changed and _file_of(c.version.path, changed)}
    size = sum(file.new_bytes for file in scan.changed) + sum(c.remaining for c in owed) + debts["search"] * 1000
    work = Work(
        root,
        generation,
        settings,
        source,
        deque(scan.changed),
        deque(cursor for cursor in owed if cursor.version.id not in behind),
        {stage for stage, debt in debts.items() if debt},
        min(max(size // 8, 16 * MIB), 64 * MIB),
        behind,
        failures=list(scan.failures),
        unquiet=set() if few else None,
    )
    return Plan(scan, work, size)


def _file_of(path: str, files: set[str]) -> bool:
    """Whether `path` is one of the files, or a member of one."""
    while path and path not in files:
        path = path.rpartition("/")[0]
    return bool(path)


@contextmanager
def begin(
    root: Path,
    command: str,
    paths: Sequence[Path] | None,
    observer: Observer | None = None,
    *,
    rebuild: bool = False,
    only: list[Place] | None = None,
    wrote_before: bool = False,
) -> Iterator[Pass]:
    """With no `paths`, the usual and configured folders are read; with None, nothing is acquired.

    `only` narrows the pass to what the watcher saw change. Such a pass is recorded only if it fails.
    `wrote_before` is for a process that runs many passes, which must stop once another version has written.
    """
    began, started_at, settings = time.perf_counter(), times.now(), load_settings(root)
    with pipeline_lock(root, observer.note if observer else None):
        durable_db.create(root)
        shutil.rmtree(root / "staging", ignore_errors=True)
        make_folder(root / "staging")
        with durable_db.connect(root, "source") as source:
            recipes.claim(source, take_over=rebuild, wrote_before=wrote_before)
            recovered = recovery.reconcile(root, source)
            if recovered and observer:
                observer.note(f"source.db was older than the index. Files that were brought back: {recovered:,}.")
            in_use = generations.pointed_at(root, "current")
            generation = _generation(root, source, recipes.recipe(root, settings), rebuild)
            few = only is not None and generation == in_use
            places = [] if paths is None else scanner.places(paths, settings, scanner.local_host(source, settings))
            places = (only or []) if few else places
            current = Pass(partial(_plan, root, settings, source, places, few), generation, observer, began)
            had_work, error = current.has_work, None
            try:
                try:
                    with generations.logs_kept(generation), closing(current.lanes):
                        yield current
                except Exception:
                    if current.failed_stages and current.is_readable:
                        _conclude(current, few)
                    raise
                _conclude(current, few)
            except BaseException as failure:
                error = _told(failure)
                raise
            finally:
                if had_work and (error or not few):
                    history.record(root, command, current.flow_run_id, started_at, current.figures(), error)


def _conclude(finished: Pass, few: bool) -> None:
    work = finished.work
    root = work.root
    in_use = generations.pointed_at(root, "current")
    has_lost_bytes = any(failure.is_damaged for failure in work.unparsed)
    if work.generation == in_use and work.unparsed:
        # An unfinished successor is tried again by the next pass, unless it would only be the same.
        if generations.recipe_of(generations.pointed_at(root, "next")) == generations.recipe_of(in_use):
            generations.switch_to(root, work.generation)
    elif not few and finished.is_readable:
        if not has_lost_bytes:
            generations.point(root, "kept", None)
        elif generations.pointed_at(root, "kept") is None:
            generations.point(root, "kept", in_use)
        generations.switch_to(root, work.generation)
    if work.new or work.updated:
        former_ids.follow(root, work.generation)
    cleanup.finish(root, work.source)
    compaction.merge_small(root, work.source)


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
    with durable_db.connect(root, "source"), begin(root, "rebuild", None, observer, rebuild=True) as current:
        current.run()
        summary = current.summary()
    if current.work.unparsed:
        first = current.work.unparsed[0]
        failure = DamagedError if first.is_damaged else ThreadkeepError
        raise failure(f"The index could not be built whole, because of {first.path}: {first.error}")
    return summary
