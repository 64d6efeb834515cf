"""What a background service runs, whichever manager starts it."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Protocol

from platformdirs import user_data_path

from ...schemas.setup import Job
from .. import sources
from ..errors import ThreadkeepError, UsageError
from ..texts import control_character

MARK = "Written by `threadkeep service install`, which replaces any edit."
_DESCRIPTIONS = {"watch": "Threadkeep watcher", "up": "Threadkeep nightly pass and weekly backup"}
# They move the key's file, an embedding model, and the zone of the schedules.
_OTHER_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TZ")
_MANAGER_SECONDS = 120


class Service(NamedTuple):
    job: Job
    name: str
    description: str
    arguments: list[str]  # Of the `threadkeep` command.
    environment: dict[str, str]

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-P", "-m", "threadkeep", *self.arguments]


class Manager(Protocol):
    """A platform's service manager."""

    name: str

    def check(self) -> None:
        """Raise if it cannot be used here."""

    def files(self, service: Service) -> dict[Path, bytes]:
        """Return the files that define the service. The first is the manager's own."""

    def start(self, service: Service) -> None:
        """Load the files, and start the service afresh, now and at each login."""

    def stop(self, service: Service) -> None:
        """Stop the service, and have the manager forget it."""

    def is_enabled(self, service: Service) -> bool: ...

    def is_running(self, service: Service) -> bool: ...

    def log(self, service: Service) -> str: ...


def define(root: Path, job: Job) -> Service:
    """Describe the service for this archive. Each archive has its own, so that none replaces another's."""
    name = f"threadkeep-{job}"
    arguments = ["--archive", str(root), *(["sync", "--watch"] if job == "watch" else ["up"])]
    if root != user_data_path("threadkeep", appauthor=False).resolve():
        name += "-" + sha256(os.fsencode(root)).hexdigest()[:8]
        if job == "up":
            arguments += ["--port", "0"]  # The usual port is the usual archive's.
    service = Service(job, name, _DESCRIPTIONS[job], arguments, carried_variables())
    for text in (*service.command, *service.environment.values()):
        if control_character().search(text) or not text.isprintable():
            raise UsageError(f"{text!a} holds a character that a service's file cannot.")
    return service


class _Lookups(Mapping[str, str]):
    """An environment that notes each name that is looked up. It lists none, so that no secret is carried along."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.names.add(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return len(self._values)


def carried_variables() -> dict[str, str]:
    """Return those of our variables that move a source or a file of ours. A service reads no shell profile."""
    names = set(_OTHER_VARIABLES)
    # A variable that is set can keep a finder from looking at the next.
    for lookups in (_Lookups(os.environ), _Lookups({})):
        _source_folders(lookups)
        names |= lookups.names
    return {name: _anchored(name) for name in sorted(names) if os.environ.get(name)}


def _anchored(name: str) -> str:
    """Return the variable's value, made absolute if it names a source from the working folder."""
    value = os.environ[name]
    if os.path.isabs(value):
        return value
    absolute = os.path.abspath(value)
    now = _source_folders(os.environ)
    moves_a_source = now != _source_folders({**os.environ, name: ""})
    means_the_same = now == _source_folders({**os.environ, name: absolute})
    return absolute if moves_a_source and means_the_same else value


def _source_folders(environment: Mapping[str, str]) -> list[str]:
    folders = [folder for find in sources.finders() for folder in find(Path.home(), environment)]
    return [os.path.abspath(folder.expanduser()) for folder in folders]


def ask_manager(*command: str) -> str | None:
    """Run a manager's command. Return what it printed, or None if it failed."""
    try:
        return tell_manager(*command)
    except ThreadkeepError:
        return None


def tell_manager(*command: str) -> str:
    """Run a manager's command, and return what it printed. Raises if it fails."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_MANAGER_SECONDS,
        )
    except FileNotFoundError:
        raise ThreadkeepError(f"There is no `{command[0]}` on this machine") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ThreadkeepError(f"`{' '.join(command)}` failed: {error}") from None
    if done.returncode:
        reason = (done.stderr or done.stdout).strip() or f"status {done.returncode}"
        raise ThreadkeepError(f"`{' '.join(command)}` failed: {reason}")
    return done.stdout
