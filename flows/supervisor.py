"""What runs beside the server of `threadkeep up`: the stock worker, and the care of runs that died."""

import logging
import shlex
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

import httpx
import yaml
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import filters
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.states import Crashed

from ..archive import times
from ..archive.store import history, lock
from . import deployments
from .server import home_of

logger = logging.getLogger(__name__)

_PREFECT = (sys.executable, "-P", "-m", "prefect", "--no-prompt")
_INTERRUPTED = "It was interrupted. The next run goes on from there."
_UNDER_WAY = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
_ENDED_BADLY = [StateType.CRASHED, StateType.CANCELLED, StateType.FAILED]
# The last events of a run take a moment to arrive, and a backfill lets go of the lock between its
# exports.
GRACE_SECONDS = 10


class Supervisor:
    def __init__(self, root: Path, zone: str) -> None:
        self._root = root
        self._unlocked_since: dict[UUID, float] = {}
        self._listed: set[UUID] = set()
        with get_client(sync_client=True) as client:
            pool = _register(client, home_of(root), zone)
            self._clear_abandoned(client)
        self.worker = subprocess.Popen([*_PREFECT, "worker", "start", "--pool", pool, "--install-policy", "never"])

    def _clear_abandoned(self, client: SyncPrefectClient) -> None:
        """A run that died with its server would show as running, and hold its deployment's only
        slot, for ever.
        """
        # While the lock is held, a run of the command line may be alive, on a temporary server.
        is_locked = lock.is_held(self._root)
        for run in _flow_runs(client, _UNDER_WAY):
            if run.deployment_id or not is_locked:
                client.set_flow_run_state(run.id, Crashed(message=_INTERRUPTED), force=True)
        for deployment in client.read_deployments():
            if deployment.global_concurrency_limit:
                name = deployment.global_concurrency_limit.name
                client.update_global_concurrency_limit(name, GlobalConcurrencyLimitUpdate(active_slots=0))
        self._close_dead_runs(client, grace_seconds=0)

    def look_after_runs(self) -> None:
        with get_client(sync_client=True) as client:
            self._crash_orphans(client)
            self._close_dead_runs(client, GRACE_SECONDS)

    def _crash_orphans(self, client: SyncPrefectClient) -> None:
        """No worker watches a run of the command line.

        It is dead if nobody has held the lock for a while.
        """
        runs = [run for run in _flow_runs(client, _UNDER_WAY) if not run.deployment_id]
        if not runs or lock.is_held(self._root):
            self._unlocked_since.clear()
            return
        now = time.monotonic()
        for run in runs:
            if now - self._unlocked_since.setdefault(run.id, now) > GRACE_SECONDS:
                client.set_flow_run_state(run.id, Crashed(message=_INTERRUPTED), force=True)

    def _close_dead_runs(self, client: SyncPrefectClient, grace_seconds: float) -> None:
        """End the tasks of runs that have ended, and list in ops.db the runs that crashed."""
        unfinished = filters.TaskRunFilterStateType(any_=[*_UNDER_WAY, StateType.SCHEDULED])
        with_open_tasks = filters.TaskRunFilter(state=filters.TaskRunFilterState(type=unfinished))
        settled_before = datetime.now(UTC) - timedelta(seconds=grace_seconds)
        for run in _flow_runs(client, _ENDED_BADLY, with_open_tasks):
            if not grace_seconds or (run.state and run.state.timestamp < settled_before):
                of_run = filters.FlowRunFilter(id=filters.FlowRunFilterId(any_=[run.id]))
                for task in client.read_task_runs(flow_run_filter=of_run, task_run_filter=with_open_tasks):
                    client.set_task_run_state(task.id, Crashed(message=_INTERRUPTED), force=True)
        for run in _flow_runs(client, [StateType.CRASHED]):
            if run.start_time and run.id not in self._listed:
                self._listed.add(run.id)
                command = client.read_flow(run.flow_id).name.removesuffix("-export")
                # Prefect's own type of time cannot be divided.
                started = datetime.fromtimestamp(run.start_time.timestamp(), UTC)
                history.note_crash(self._root, command, str(run.id), times.from_datetime(started))


_supervisors: list[Supervisor] = []  # The one of this process, once it is started.


def start(root: Path, zone: str) -> None:
    _supervisors.append(Supervisor(root, zone))


def look_after_runs() -> bool:
    """False once the worker has ended."""
    (supervisor,) = _supervisors
    try:
        supervisor.look_after_runs()
    except httpx.HTTPError as error:
        logger.warning("The server did not answer (%s). Trying again soon.", type(error).__name__)
    return supervisor.worker.poll() is None


def _flow_runs(
    client: SyncPrefectClient, states: list[StateType], tasks: filters.TaskRunFilter | None = None
) -> list[FlowRun]:
    in_state = filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=states))
    runs = filters.FlowRunFilter(state=in_state)
    return client.read_flow_runs(flow_run_filter=runs, task_run_filter=tasks)


def _register(client: SyncPrefectClient, home: Path, zone: str) -> str:
    """Register the deployments if they have changed, so that a schedule edited in the UI stays.

    Returns their pool.
    """
    # Left to choose, the worker starts each run in a session of its own, where it would outlive us.
    project = deployments.project(zone, shlex.join([sys.executable, "-P", "-m", "prefect.engine"]))
    (pool,) = {deployment["work_pool"]["name"] for deployment in project["deployments"]}
    # A deployment remembers its folder, so a moved archive needs new ones.
    wanted = f"# For {str(home)!a}\n{yaml.safe_dump(project, sort_keys=False)}"
    registered = home / "registered.yaml"
    names = {deployment["name"] for deployment in project["deployments"]}
    missing = names - {deployment.name for deployment in client.read_deployments()}
    if missing or not registered.exists() or registered.read_text("utf-8") != wanted:
        (home / "prefect.yaml").write_text(wanted, "utf-8")
        subprocess.run([*_PREFECT, "work-pool", "create", pool, "--type", "process", "--overwrite"], check=True)
        subprocess.run([*_PREFECT, "deploy", "--all"], check=True)
        registered.write_text(wanted, "utf-8")
    return str(pool)
