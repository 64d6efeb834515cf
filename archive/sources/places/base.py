"""What the functions that find a tool's folders share."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

Environment = Mapping[str, str]
# Given the home folder and the environment, it returns where a tool keeps its history.
Finder = Callable[[Path, Environment], Iterable[Path]]


def tool_home(environment: Mapping[str, str], variable: str, usual: Path) -> Path:
    """Return the folder that an environment variable names, or else the usual one."""
    return Path(environment[variable]) if environment.get(variable) else usual


def application_folders(home: Path, environment: Environment) -> list[Path]:
    """Return where desktop programs keep their data on macOS, Linux and Windows."""
    return [
        home / "Library/Application Support",
        tool_home(environment, "XDG_CONFIG_HOME", home / ".config"),
        tool_home(environment, "APPDATA", home / "AppData/Roaming"),
    ]
