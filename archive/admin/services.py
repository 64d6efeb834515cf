"""Installing the watcher and `up` as background services of this user, and taking them out."""

import codecs
import logging
import sys
from pathlib import Path

from ...schemas.setup import Job, ServiceState
from ..config import load_settings
from ..errors import UsageError
from ..store.files import write_durably
from .service_definition import MARK, Manager, Service, define
from .service_launchd import Launchd
from .service_systemd import Systemd
from .service_windows import TaskScheduler

logger = logging.getLogger(__name__)
JOBS: tuple[Job, ...] = ("watch", "up")


def this_platforms_manager() -> Manager:
    managers: dict[str, Manager] = {"darwin": Launchd(), "win32": TaskScheduler()}
    return managers.get(sys.platform, Systemd())


def needed_jobs(root: Path) -> list[Job]:
    """List the watcher, and `up` if there are backups for it to make."""
    return ["watch", "up"] if load_settings(root).backup_folder else ["watch"]


def state(root: Path, job: Job) -> ServiceState:
    manager = this_platforms_manager()
    service = define(root, job)
    files = manager.files(service)
    own_file = next(iter(files))
    has_file = own_file.exists()
    return ServiceState(
        job=job,
        name=service.name,
        manager=manager.name,
        file=str(own_file),
        is_installed=has_file and manager.is_enabled(service),
        is_running=has_file and manager.is_running(service),
        is_current=all(path.is_file() and path.read_bytes() == data for path, data in files.items()),
        log=manager.log(service),
    )


def texts(root: Path, job: Job) -> dict[Path, str]:
    """Return the files that `install` would write."""
    files = this_platforms_manager().files(define(root, job))
    return {path: _as_text(data) for path, data in files.items()}


def _as_text(data: bytes) -> str:
    return data.decode("utf-16" if data.startswith(codecs.BOM_UTF16) else "utf-8", "replace")


def is_in_order(found: ServiceState) -> bool:
    return found.is_installed and found.is_running and found.is_current


def check(root: Path, job: Job) -> None:
    """Raise if the service cannot be installed."""
    manager = this_platforms_manager()
    _refuse_users_own(manager, define(root, job))
    manager.check()
    if "archive-v0" in Path(sys.prefix).parts:
        raise UsageError("This Threadkeep lies in uv's cache, which uv clears. Install it with `uv tool install`.")


def install(root: Path, job: Job) -> bool:
    """Write the service's files, and start it. Returns False if it was so already."""
    if is_in_order(state(root, job)):
        return False
    check(root, job)
    manager = this_platforms_manager()
    service = define(root, job)
    for path, data in manager.files(service).items():
        write_durably(path, [data])
    manager.start(service)
    logger.info("Installed %s with %s", service.name, manager.name)
    return True


def uninstall(root: Path, job: Job) -> bool:
    """Stop the service, and remove its files. Returns False if it had none."""
    manager = this_platforms_manager()
    service = define(root, job)
    present = [path for path in manager.files(service) if path.exists()]
    if not present:
        return False
    _refuse_users_own(manager, service)
    manager.stop(service)
    for path in present:
        path.unlink(missing_ok=True)
    logger.info("Removed %s from %s", service.name, manager.name)
    return True


def _refuse_users_own(manager: Manager, service: Service) -> None:
    path = next(iter(manager.files(service)))
    if path.exists() and MARK not in _as_text(path.read_bytes()):
        raise UsageError(f"{path} is your own, so it stays as it is. To replace it, stop it and move it away.")
