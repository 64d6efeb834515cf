"""Services of the user's own systemd, on Linux."""

import os
from pathlib import Path

from ..errors import ThreadkeepError
from ..sources.places.base import tool_home
from .service_definition import MARK, Service, ask_manager, tell_manager

_SYSTEMCTL = ("systemctl", "--user")
_UNIT = """\
# {mark}
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=30
KillMode=mixed
Nice=10

[Install]
WantedBy=default.target
"""


class Systemd:
    name = "systemd"

    def check(self) -> None:
        try:
            tell_manager(*_SYSTEMCTL, "show", "--property=Version")
        except ThreadkeepError as error:
            raise ThreadkeepError(
                f"No systemd runs for your user. {str(error).rstrip('.')}. "
                "Have your desktop start `threadkeep sync --watch`, or cron run `threadkeep sync`."
            ) from None

    def files(self, service: Service) -> dict[Path, bytes]:
        program, *arguments = service.command
        # systemd expands variables in the arguments, but not in the program's path.
        words = [_quoted(program), *(_quoted(word.replace("$", "$$")) for word in arguments)]
        assignments = [_quoted(f"{name}={value}") for name, value in service.environment.items()]
        text = _UNIT.format(
            mark=MARK,
            description=service.description,
            command=" ".join(words),
            environment="\n".join(f"Environment={assignment}" for assignment in assignments),
        )
        folder = tool_home(os.environ, "XDG_CONFIG_HOME", Path.home() / ".config") / "systemd" / "user"
        return {folder / _unit(service): text.encode()}

    def start(self, service: Service) -> None:
        (path,) = self.files(service)
        tell_manager(*_SYSTEMCTL, "daemon-reload")
        # By its path, which also works if systemd was started with another XDG_CONFIG_HOME than ours.
        tell_manager(*_SYSTEMCTL, "enable", str(path))
        tell_manager(*_SYSTEMCTL, "restart", _unit(service))

    def stop(self, service: Service) -> None:
        if self.is_enabled(service) or self.is_running(service):
            tell_manager(*_SYSTEMCTL, "disable", "--now", _unit(service))

    def is_enabled(self, service: Service) -> bool:
        return ask_manager(*_SYSTEMCTL, "is-enabled", _unit(service)) is not None

    def is_running(self, service: Service) -> bool:
        return ask_manager(*_SYSTEMCTL, "is-active", _unit(service)) is not None

    def log(self, service: Service) -> str:
        return f"journalctl --user -u {service.name}"


def _unit(service: Service) -> str:
    return f"{service.name}.service"


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
