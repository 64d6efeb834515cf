"""The order of the work.

The flow, `sync` and the watcher all run this graph, and differ only in their `submit`.

acquire → parse → commit → search
                     └───→ lineage → insights
                     └───→ embedding
"""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..acquire.copier import AcquireJob
from ..parse.cursors import ParseJob, Unparsed
from . import stages
from .plan import Plan
from .stages import Context

LONG_SESSION = 1000  # Messages. Settling a shorter one costs no more than the rest of a small pass.
MAX_WAITING_COMMITS = 4  # Each holds its packages on disk.
# Lineage and insights come last, and use one core. Most of the indexing is left for the other.
_SEARCHED_BESIDE_INSIGHTS = 0.45
Stage = Callable[..., Any]


class Task(Protocol):
    def done(self) -> bool: ...

    def result(self) -> Any:
        """Waits, and raises what the stage raised."""

    def add_done_callback(self, callback: Callable[[Any], None], /) -> None: ...


class Submit(Protocol):
    def __call__(self, stage: Stage, *arguments: Any, wait_for: Sequence[Any]) -> Task:
        """Have `stage(*arguments)` run once the tasks in `wait_for` have succeeded."""


@dataclass
class Outcome:
    """What the batches of a pass reported.

    It is filled as they end, so it can be read after any failure.
    """

    new: set[int] = field(default_factory=set)
    updated: set[int] = field(default_factory=set)
    problems: int = 0
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # A path, and the reason.
    unparsed: list[Unparsed] = field(default_factory=list)
    # They stay pending, and this pass leaves them be.
    failed_sessions: dict[int, str] = field(default_factory=dict)
    failed_stages: dict[str, Exception] = field(default_factory=dict)
    batches: Counter[Stage] = field(default_factory=Counter)


class Graph:
    """`width` is how many acquire and parse batches run at once.

    `on_progress` is told each stage that ends a batch.
    """

    def __init__(
        self,
        context: Context,
        plan: Plan,
        outcome: Outcome,
        submit: Submit,
        width: int,
        on_progress: Callable[[str], None],
    ) -> None:
        self._context = context
        self._plan = plan
        self._outcome = outcome
        self._submit = submit
        self._width = width
        self._on_progress = on_progress
        self._reading: deque[tuple[Task, AcquireJob | ParseJob]] = deque()
        # For each version, the task that its next parse follows.
        self._last_to_read: dict[int, Task] = {}
        self._commits: deque[Task] = deque()
        self._last: dict[Stage, list[Task]] = {}  # The latest task of each stage, if it has one.
        self._searched_commits = 0  # How many commits the latest search batch follows.
        self._ended_commits = 0
        self._last_ended_commit: list[Task] = []
        self._some_ended = threading.Event()

    def run(self) -> None:
        """Run until nothing is left.

        A stage after commit that fails stays pending, and the others still finish.
        """
        while self._plan.has_input or self._reading:
            while self._plan.has_input and len(self._reading) < self._width:
                self._start_reading()
            task, job = self._reading[0]
            self._wait_for(task)
            self._reading.popleft()
            if isinstance(job, AcquireJob):
                self._acquired(task, job)
            else:
                self._parsed(task)
            self._await_commits(MAX_WAITING_COMMITS)
        self._await_commits(0)
        self._converge("lineage", self._settle_batch)
        self._converge("insights", self._insights_batch)
        self._converge("search", self._search_batch)
        # The watcher embeds once its files are quiet.
        if not (self._plan.changes and self._plan.versions):
            self._converge("embedding", self._embedding_batch)

    def _wait_for(self, task: Task) -> Any:
        """Wait for the task's result, and keep the search stage going meanwhile."""
        while not task.done():
            if self._should_search_now():
                self._start_search()
            self._some_ended.wait()
            self._some_ended.clear()
            self._note_ended_commits()
        return task.result()

    def _should_search_now(self) -> bool:
        """Within one process, few large batches are quicker. With two cores, some must be left for the end."""
        if not self._context.pool:
            return False
        # A huge file's parse batch ends with most of it still to read.
        later = sum(job.bytes_past_budget() for _, job in self._reading if isinstance(job, ParseJob))
        left = self._plan.bytes_left() + later
        is_all_read = not left and len(self._reading) + bool(self._commits) < 2
        is_early = left > self._plan.size * _SEARCHED_BESIDE_INSIGHTS
        return self._width > 2 or is_early or is_all_read

    def _start(self, stage: Stage, *arguments: Any, after: Sequence[Task]) -> Task:
        self._outcome.batches[stage] += 1
        task = self._submit(stage, self._context, self._outcome.batches[stage], *arguments, wait_for=after)
        task.add_done_callback(lambda _: self._some_ended.set())
        self._last[stage] = [task]
        return task

    def _latest(self, *of: Stage) -> list[Task]:
        return [task for stage in of for task in self._last.get(stage, ())]

    def _start_reading(self) -> None:
        """Parsing goes first, which keeps little in flight."""
        parse_job = self._plan.next_parse_job()
        if parse_job:
            earlier = (self._last_to_read.pop(cursor.version.id, None) for cursor in parse_job.cursors)
            after = list(dict.fromkeys(filter(None, earlier)))
            self._reading.append((self._start(stages.parse, parse_job, after=after), parse_job))
            return
        acquire_job = self._plan.next_acquire_job()
        if acquire_job:
            self._reading.append((self._start(stages.acquire, acquire_job, after=[]), acquire_job))

    def _acquired(self, task: Task, job: AcquireJob) -> None:
        recorded = task.result()
        self._outcome.unreadable += recorded.failures
        self._last_to_read |= dict.fromkeys(self._plan.after_acquire(job, recorded), task)
        self._on_progress("acquire")

    def _parsed(self, task: Task) -> None:
        parsed = task.result()
        self._outcome.problems += parsed.problems
        self._outcome.unparsed += parsed.failures
        self._plan.after_parse(parsed.unfinished)
        self._last_to_read |= {cursor.version.id: task for cursor in parsed.unfinished}
        if parsed.packages:
            # One writer, in order: a version's receipt must not overtake its earlier chunks.
            self._commits.append(
                self._start(stages.commit, parsed.packages, after=[task, *self._latest(stages.commit)])
            )
            self._plan.after_commit()
        self._on_progress("parse")

    def _await_commits(self, may_wait: int) -> None:
        self._note_ended_commits()
        while len(self._commits) > may_wait:
            self._wait_for(self._commits[0])
            self._note_ended_commits()

    def _note_ended_commits(self) -> None:
        while self._commits and self._commits[0].done():
            self._last_ended_commit = [self._commits.popleft()]
            for package in self._last_ended_commit[0].result():
                (self._context.root / "staging" / package).unlink(missing_ok=True)
            self._ended_commits += 1
            self._on_progress("commit")

    def _start_search(self) -> None:
        """Index beside the other stages.

        A batch takes in all that is committed, so one at a time is enough.
        """
        latest = self._latest(stages.search)
        is_busy = not all(task.done() for task in latest)
        if is_busy or "search" not in self._plan.pending_stages or not self._succeeded("search", latest):
            return
        is_left_over = not latest and not self._outcome.batches[stages.commit]  # By an earlier pass.
        if is_left_over or any(task.result().more for task in latest) or self._searched_commits < self._ended_commits:
            self._start(stages.search, after=[*self._last_ended_commit, *latest])
            self._searched_commits = self._ended_commits

    def _succeeded(self, name: str, tasks: list[Task]) -> bool:
        try:
            for task in tasks:
                task.result()
        except Exception as error:
            self._outcome.failed_stages[name] = error
        return name not in self._outcome.failed_stages

    def _converge(self, name: str, run_batch: Callable[[], bool]) -> None:
        """Run a stage's batches until one says that there is no more."""
        while name in self._plan.pending_stages and name not in self._outcome.failed_stages:
            try:
                if not run_batch():
                    self._plan.pending_stages.remove(name)
            except Exception as error:
                self._outcome.failed_stages[name] = error
            self._on_progress(name)

    def _search_batch(self) -> bool:
        latest = self._latest(stages.search)
        for task in latest:
            task.result()
        self._start_search()
        return self._latest(stages.search) != latest

    def _settle_batch(self) -> bool:
        skipped = frozenset(self._plan.busy_sessions(LONG_SESSION) | self._outcome.failed_sessions.keys())
        after = self._latest(stages.commit, stages.lineage)
        settled = self._wait_for(self._start(stages.lineage, skipped, after=after))
        self._outcome.new.update(settled.new)
        self._outcome.updated.update(settled.updated)
        self._outcome.failed_sessions |= settled.failed
        self._plan.pending_stages.add("insights")
        return bool(settled.more)

    def _insights_batch(self) -> bool:
        skipped = frozenset(self._plan.busy_sessions() | self._outcome.failed_sessions.keys())
        before = [] if "lineage" in self._outcome.failed_stages else [stages.lineage]
        after = self._latest(*before, stages.work_out_insights)
        converged = self._wait_for(self._start(stages.work_out_insights, skipped, after=after))
        self._outcome.failed_sessions |= converged.failed
        return bool(converged.more)

    def _embedding_batch(self) -> bool:
        embedded = self._start(stages.embed, after=self._latest(stages.commit, stages.embed)).result()
        if embedded.failure:
            self._outcome.unreadable.append((str(self._context.settings.embedding_model), embedded.failure))
        return bool(embedded.more)
