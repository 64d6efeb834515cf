"""Tasks of the Task Scheduler, on Windows.

A task has no variables and no log of its own. So it starts `threadkeep service run`, with a file that names them.
"""

import getpass
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import escape

from ..sources.places.base import tool_home
from .service_definition import MARK, Service, ask_manager, tell_manager

_STILL_RUNNING = '"267009"'  # As a task's last result. Its state is given in the user's language.
# The scheduler does not restart a program that fails. So the task is also due every five minutes, unless it runs.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.3" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>{description}. {mark}</Description>
  </RegistrationInfo>
  <Triggers>
    <LogonTrigger>
      <UserId>{user}</UserId>
    </LogonTrigger>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Repetition>
        <Interval>PT5M</Interval>
      </Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>{program}</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


class TaskScheduler:
    name = "Task Scheduler"

    def check(self) -> None:
        tell_manager("schtasks", "/Query", "/?")

    def files(self, service: Service) -> dict[Path, bytes]:
        launch_file = _file(service, "json")
        launch = {"arguments": service.arguments, "environment": service.environment, "log": self.log(service)}
        windowless = Path(sys.executable).with_name("pythonw.exe")
        arguments = ["-P", "-m", "threadkeep", "service", "run", str(launch_file)]
        task = _TASK.format(
            description=service.description,
            mark=MARK,
            user=escape(_user()),
            program=escape(f'"{windowless if windowless.exists() else sys.executable}"'),
            arguments=escape(subprocess.list2cmdline(arguments)),
        )
        return {_file(service, "xml"): task.encode("utf-16"), launch_file: json.dumps(launch, indent=2).encode()}

    def start(self, service: Service) -> None:
        self._end(service)
        tell_manager("schtasks", "/Create", "/TN", service.name, "/XML", str(_file(service, "xml")), "/F")
        tell_manager("schtasks", "/Run", "/TN", service.name)

    def stop(self, service: Service) -> None:
        if self.is_enabled(service):
            self._end(service)
            tell_manager("schtasks", "/Delete", "/TN", service.name, "/F")

    def _end(self, service: Service) -> None:
        if self.is_running(service):
            tell_manager("schtasks", "/End", "/TN", service.name)

    def is_enabled(self, service: Service) -> bool:
        return ask_manager("schtasks", "/Query", "/TN", service.name) is not None

    def is_running(self, service: Service) -> bool:
        row = ask_manager("schtasks", "/Query", "/TN", service.name, "/V", "/FO", "CSV", "/NH") or ""
        return _STILL_RUNNING in row or '"Running"' in row

    def log(self, service: Service) -> str:
        return str(_file(service, "log"))


def _file(service: Service, suffix: str) -> Path:
    folder = tool_home(os.environ, "LOCALAPPDATA", Path.home() / "AppData" / "Local") / "threadkeep-services"
    return folder / f"{service.name}.{suffix}"


def _user() -> str:
    domain = os.environ.get("USERDOMAIN")
    name = os.environ.get("USERNAME") or getpass.getuser()
    return f"{domain}\\{name}" if domain else name
