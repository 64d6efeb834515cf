"""Launch agents, on macOS."""

import os
import plistlib
import sys
import time
from pathlib import Path

from ..store.files import create_private, make_folder
from .service_definition import MARK, Service, ask_manager, tell_manager

_UNLOAD_SECONDS = 30  # launchd kills a job that takes more than twenty to end.


class Launchd:
    name = "launchd"

    def check(self) -> None:
        tell_manager("launchctl", "print", _domain())

    def files(self, service: Service) -> dict[Path, bytes]:
        definition = {
            "Label": _label(service),
            "ProgramArguments": service.command,
            "EnvironmentVariables": service.environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "Nice": 10,
            "StandardErrorPath": self.log(service),
        }
        marked = plistlib.dumps(definition).replace(b"<plist ", f"<!-- {MARK} -->\n<plist ".encode(), 1)
        return {Path.home() / "Library" / "LaunchAgents" / f"{_label(service)}.plist": marked}

    def start(self, service: Service) -> None:
        (path,) = self.files(service)
        log = Path(self.log(service))
        make_folder(log.parent)
        create_private(log)
        self.stop(service)
        tell_manager("launchctl", "enable", _target(service))
        tell_manager("launchctl", "bootstrap", _domain(), str(path))

    def stop(self, service: Service) -> None:
        if not self.is_enabled(service):
            return
        tell_manager("launchctl", "bootout", _target(service))
        # That returns before the job has ended, and until then it cannot be loaded again.
        deadline = time.monotonic() + _UNLOAD_SECONDS
        while self.is_enabled(service) and time.monotonic() < deadline:
            time.sleep(0.2)

    def is_enabled(self, service: Service) -> bool:
        return ask_manager("launchctl", "print", _target(service)) is not None

    def is_running(self, service: Service) -> bool:
        return "state = running" in (ask_manager("launchctl", "print", _target(service)) or "")

    def log(self, service: Service) -> str:
        return str(Path.home() / "Library" / "Logs" / f"{service.name}.log")


def _label(service: Service) -> str:
    return "local." + service.name.replace("-", ".")


def _domain() -> str:
    assert sys.platform != "win32"
    return f"gui/{os.getuid()}"


def _target(service: Service) -> str:
    return f"{_domain()}/{_label(service)}"
