"""What runs beside the server of `threadkeep up`: the stock `prefect` commands, in its process group."""

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import filters
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import StateType
from prefect.states import Crashed

from ..archive.errors import LockedError
from ..archive.store.lock import pipeline_lock
from .deployments import DEPLOYMENTS, POOL, prefect_yaml

_PREFECT = (sys.executable, "-P", "-m", "prefect", "--no-prompt")


def work(home: Path, on_ready: Callable[[], None], stop: threading.Event) -> None:
    """Register the deployments, and run a worker until `stop` is set or the worker ends."""
    with get_client(sync_client=True) as client:
        _register(client, home)
        _clear_abandoned(client, home.parent)
    worker = subprocess.Popen([*_PREFECT, "worker", "start", "--pool", POOL, "--install-policy", "never"])
    on_ready()
    while worker.poll() is None and not stop.wait(1):
        pass
    worker.kill()
    worker.wait()


def _register(client: SyncPrefectClient, home: Path) -> None:
    """Only when the definitions have changed, so that a schedule edited in the UI stays as it is."""
    # Left to choose, the worker starts each run in a session of its own, where it would outlive us.
    command = shlex.join([sys.executable, "-P", "-m", "prefect.engine"])
    # A deployment remembers its folder, so a moved archive needs new ones.
    wanted = f"# For {str(home)!a}\n{prefect_yaml(os.environ['THREADKEEP_SCHEDULE_ZONE'], command)}"
    registered = home / "registered.yaml"
    missing = {name for _, name, *_ in DEPLOYMENTS} - {deployment.name for deployment in client.read_deployments()}
    if missing or not registered.exists() or registered.read_text("utf-8") != wanted:
        (home / "prefect.yaml").write_text(wanted, "utf-8")
        subprocess.run([*_PREFECT, "work-pool", "create", POOL, "--type", "process", "--overwrite"], check=True)
        subprocess.run([*_PREFECT, "deploy", "--all"], check=True)
        registered.write_text(wanted, "utf-8")


def _clear_abandoned(client: SyncPrefectClient, root: Path) -> None:
    """A run that died with its server would show as running, and hold its deployment's only slot, for ever."""
    unfinished = filters.FlowRunFilterStateType(any_=[StateType.PENDING, StateType.RUNNING, StateType.CANCELLING])
    runs = client.read_flow_runs(
        flow_run_filter=filters.FlowRunFilter(state=filters.FlowRunFilterState(type=unfinished))
    )
    abandoned = [run for run in runs if run.deployment_id]
    with suppress(LockedError), pipeline_lock(root, timeout=0):  # Otherwise one may be alive, on a temporary server.
        abandoned = runs
    for run in abandoned:
        client.set_flow_run_state(run.id, Crashed(message="It was interrupted. The next run goes on from there."), True)
    for deployment in client.read_deployments():
        if limit := deployment.global_concurrency_limit:
            client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))
