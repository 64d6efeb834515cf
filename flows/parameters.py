"""From a flow's parameters to the archive and the paths that it works on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from prefect.runtime import deployment

from ..archive.admin.upgrade import open_root
from ..archive.errors import UsageError
from ..archive.pipeline import run
from ..schemas.operations import BackfilledFile
from ..schemas.tallies import Failure
from ..tasks.failures import unredacted

_FAILURES_NAMED = 5


class InputsFailed(Exception):
    """Fails a run whose other inputs were all ingested."""

    def __init__(self, failures: Sequence[Failure]) -> None:
        lines = [f"{failure.path}: {failure.error}" for failure in failures[:_FAILURES_NAMED]]
        if len(failures) > _FAILURES_NAMED:
            lines.append(f"And {len(failures) - _FAILURES_NAMED:,} more, which the failed-inputs artifact lists.")
        super().__init__("\n".join(["All else is archived, but these could not be read:", *lines]))


@dataclass
class Launch:
    """What passes between the command line and its flow, unseen by Prefect."""

    root: Path
    paths: Sequence[Path]
    observer: run.Observer | None = None
    # The command line begins the pass, so that with no work it never loads Prefect.
    begun: run.Pass | None = None
    backfilled: list[BackfilledFile] = field(default_factory=list)

    def explain(self, failure: Failure) -> Failure:
        """A worker starts each run in a folder of its own, so the path that it reports needs a
        word.
        """
        relative = {str(path.absolute()) for path in self.paths if not path.expanduser().is_absolute()}
        if deployment.id and failure.path in relative:
            return Failure(failure.path, f"{failure.error.rstrip('.')}. The path was relative: give an absolute one.")
        return failure


_LAUNCH: ContextVar[Launch | None] = ContextVar("launch", default=None)


def archive_root(archive: str | None) -> Path:
    if archive and deployment.id and not Path(archive).expanduser().is_absolute():
        raise UsageError(
            f"The archive {archive!r} is a relative path, and would be made in the worker's disposable folder. "
            "Give an absolute one."
        )
    return open_root(archive)


def launch_of(paths: list[str] | None, archive: str | None) -> Launch:
    """The command line's launch. Under a worker, one that is made from the flow's parameters."""
    return _LAUNCH.get() or Launch(archive_root(archive), [Path(path) for path in paths or ()])


@contextmanager
def launched(launch: Launch) -> Iterator[Launch]:
    """Give the launch to the flow that runs inside.

    Its caller finds the inputs that failed in the results.
    """
    token = _LAUNCH.set(launch)
    try:
        with unredacted(), suppress(InputsFailed):
            yield launch
    finally:
        _LAUNCH.reset(token)
