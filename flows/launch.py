"""Running a flow with nothing for the user to set up. Importing this loads no Prefect.

Prefect takes its settings and its logging for the whole process, once, when it is imported. So
these functions are for a process that is ours and runs one flow: the command line's, or the one
that `apart` starts.
"""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..archive.acquire.walker import printable
from ..archive.errors import ThreadkeepError
from ..archive.pipeline import run
from ..schemas.tallies import Tally

if TYPE_CHECKING:
    from ..archive.workers import Pool
    from ..schemas.operations import BackfilledFile

T = TypeVar("T")
Launcher = Callable[[Path, Sequence[Path], run.Observer | None], T]


def apart(launcher: Launcher[T], root: Path, paths: Sequence[Path], observer: run.Observer | None) -> T:
    """Run the flow in a worker process, which leaves the caller's own Prefect, logging and
    environment as they were.
    """
    from ..archive.workers import Worker

    with closing(Worker()) as worker:
        if observer is None:
            return worker.call(launcher, root, paths, None)
        return worker.call(launcher, root, paths, observer=observer)


def ingest(root: Path, paths: Sequence[Path], observer: run.Observer | None) -> Tally:
    with run.begin(root, "ingest", paths, observer) as current:
        if not current.has_work:
            return current.summary()
        current.show_progress("starting")
        with _prefect(root, current.context.pool):
            from . import ingest, parameters

            with parameters.launched(parameters.Launch(root, paths, observer, current)):
                ingest.ingest(_shown(paths), *_shown([root]))
        return current.figures()


def backfill(root: Path, paths: Sequence[Path], observer: run.Observer | None) -> list["BackfilledFile"]:
    from ..archive.pipeline import backfills

    backfills.exports_in(paths)  # Refuse before a server starts.
    with _prefect(root):
        from . import backfill, parameters

        with parameters.launched(parameters.Launch(root, paths, observer)) as launch:
            backfill.backfill(_shown(paths), *_shown([root]))
        return launch.backfilled


def _shown(paths: Sequence[Path]) -> list[str]:
    """The paths for Prefect's record.

    Its parameters cannot hold every name that a file system can.
    """
    return [printable(str(path.expanduser().absolute())) for path in paths]


@contextmanager
def _prefect(root: Path, pool: "Pool | None" = None) -> Iterator[None]:
    """Load Prefect, pointed at the server of `threadkeep up`, or else at a temporary one that
    starts meanwhile.
    """
    from . import quick_start, server

    with ExitStack() as stack:
        address = server.running(root)
        temporary = None
        if address is None:
            temporary = stack.enter_context(server.started(root, server.new_password(), is_temporary=True))
            address = temporary.address
        client_settings = {
            "PREFECT_API_URL": address.api_url,
            "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
            "PREFECT_CLIENT_MAX_RETRIES": "1" if temporary else "2",  # With more, a lost server costs minutes.
            "PREFECT_LOGGING_LEVEL": "CRITICAL",
            "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
        }
        server.replace_environment(server.private_environment(root, address.password) | client_settings)
        is_quick = quick_start.is_known_release()
        gc.disable()
        # Prefect also reads .env, prefect.toml and pyproject.toml from here.
        with chdir(server.home_of(root)):
            import httpx

            from . import passes

            if is_quick:
                quick_start.load_client()
        gc.freeze()
        gc.enable()
        if pool:  # The server takes longer to load than the client, so a core is free for now.
            pool.start(pool.size)
        if temporary:
            temporary.wait_until_ready()
        try:
            yield
        except httpx.HTTPError as error:
            raise ThreadkeepError(
                f"Prefect's server stopped answering ({type(error).__name__}). Nothing is lost; run this again."
            ) from None
        finally:
            # Task runs reach the server as events, a little late.
            if is_quick:
                quick_start.send_events(server.STOP_SECONDS)
            else:
                passes.wait_until_recorded(server.STOP_SECONDS)
