"""Where the agents that use SQLite keep their history. The folders around their databases also hold login data."""

import os
import sys
from pathlib import Path

from .base import Environment, Finder, tool_home
from .terminal_agents import openclaw_homes

_MAC_DATA = "Library/Application Support"
_WARP_ON_MAC = "Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support"


def _by_platform(*, linux: Path, mac: Path, windows: Path, others: tuple[Path, ...] = ()) -> list[Path]:
    """Return this platform's place, and those of the others that exist, as in a home folder that was carried over."""
    own = {"darwin": mac, "win32": windows}.get(sys.platform, linux)
    existing = filter(os.path.exists, (linux, mac, windows, *others))
    return list(dict.fromkeys([own, *existing]))


def _xdg_data(home: Path, environment: Environment) -> Path:
    return tool_home(environment, "XDG_DATA_HOME", home / ".local/share")


def _local_app_data(home: Path, environment: Environment) -> Path:
    return tool_home(environment, "LOCALAPPDATA", home / "AppData/Local")


def _app_data(home: Path, environment: Environment) -> Path:
    return tool_home(environment, "APPDATA", home / "AppData/Roaming")


def cursor_editor(home: Path, environment: Environment) -> list[Path]:
    database = "User/globalStorage/state.vscdb"
    moved = []
    # Other editors follow these variables too, so a portable folder counts only if its path names Cursor.
    if "cursor" in environment.get("VSCODE_PORTABLE", "").lower():
        moved.append(Path(environment["VSCODE_PORTABLE"], "user-data", database))
    if environment.get("VSCODE_APPDATA"):
        moved.append(Path(environment["VSCODE_APPDATA"], "Cursor", database))
    return moved + _by_platform(
        linux=tool_home(environment, "XDG_CONFIG_HOME", home / ".config") / "Cursor" / database,
        mac=home / _MAC_DATA / "Cursor" / database,
        windows=_app_data(home, environment) / "Cursor" / database,
    )


def goose(home: Path, environment: Environment) -> list[Path]:
    if environment.get("GOOSE_PATH_ROOT"):
        return [Path(environment["GOOSE_PATH_ROOT"], "data/sessions")]
    usual = _xdg_data(home, environment) / "goose/sessions"
    return _by_platform(
        linux=usual,
        mac=usual,
        windows=_app_data(home, environment) / "Block/goose/data/sessions",
        others=(home / _MAC_DATA / "Block/goose/sessions",),
    )


def kilo(home: Path, environment: Environment) -> list[Path]:
    folder = _xdg_data(home, environment) / "kilo"
    found = [folder / "kilo.db", *sorted(folder.glob("kilo-*.db"))]
    chosen = environment.get("KILO_DB")
    if chosen and chosen != ":memory:":
        found.append(folder / chosen)  # Kilo takes a relative path from its data folder.
    return list(dict.fromkeys(found))


def kiro(home: Path, environment: Environment) -> list[Path]:
    database = "kiro-cli/data.sqlite3"
    return _by_platform(
        linux=_xdg_data(home, environment) / database,
        mac=home / _MAC_DATA / database,
        windows=_local_app_data(home, environment) / database,
    )


def openclaw(home: Path, environment: Environment) -> list[Path]:
    database = "agent/openclaw-agent.sqlite"
    homes = openclaw_homes(home, environment)
    found = [path for own in homes for path in sorted(own.glob(f"agents/*/{database}"))]
    return list(dict.fromkeys([homes[0] / "agents/main" / database, *found]))


def warp(home: Path, environment: Environment) -> list[Path]:
    state = tool_home(environment, "XDG_STATE_HOME", home / ".local/state")
    local = _local_app_data(home, environment)
    folders = _by_platform(
        linux=state / "warp-terminal",
        mac=home / _WARP_ON_MAC / "dev.warp.Warp-Stable",
        windows=local / "warp/Warp/data",
        others=(
            home / _MAC_DATA / "dev.warp.Warp-Stable",
            state / "warp-terminal-preview",
            home / _WARP_ON_MAC / "dev.warp.Warp-Preview",
            local / "warp/WarpPreview/data",
        ),
    )
    return [folder / name for folder in folders for name in ("warp.sqlite", "tui/warp.sqlite")]


def zed(home: Path, environment: Environment) -> list[Path]:
    database = "threads/threads.db"
    return _by_platform(
        linux=tool_home(environment, "FLATPAK_XDG_DATA_HOME", _xdg_data(home, environment)) / "zed" / database,
        mac=home / _MAC_DATA / "Zed" / database,
        windows=_local_app_data(home, environment) / "Zed" / database,
        others=(home / ".var/app/dev.zed.Zed/data/zed" / database,),
    )


FINDERS: tuple[Finder, ...] = (cursor_editor, goose, kilo, kiro, openclaw, warp, zed)
