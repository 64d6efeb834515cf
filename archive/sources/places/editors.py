"""Where editors and their extensions keep their history."""

import json
import os
import re
from pathlib import Path

from .base import Environment, Finder, application_folders, tool_home

AIDER_FILE = ".aider.chat.history.md"
_EDITORS = {
    "Antigravity",
    "Code",
    "Code - Exploration",
    "Code - Insiders",
    "Code - OSS",
    "Cursor",
    "Kiro",
    "Positron",
    "Qoder",
    "Trae",
    "Trae CN",
    "Void",
    "VSCodium",
    "VSCodium - Insiders",
    "Windsurf",
    "Windsurf - Next",
}
# Where an editor keeps its data when it is reached over SSH, in WSL, in a container or from a browser, or is a Flatpak.
_OTHER_DATA_FOLDERS = (
    ".vscode-server/data",
    ".vscode-server-insiders/data",
    ".vscode-remote/data",
    ".vscodium-server/data",
    ".cursor-server/data",
    ".windsurf-server/data",
    ".kiro-server/data",
    ".local/share/code-server",
    ".var/app/com.visualstudio.code/config/Code",
    ".var/app/com.vscodium.codium/config/VSCodium",
)
# macOS asks the user before a program may look into some of these, and the others hold no projects.
_NOT_SEARCHED = {"AppData", "Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures"}
_MOST_PROJECTS = 500  # A folder with more folders holds something else, and would slow every pass.


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _existing(paths: list[Path]) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def user_folders(home: Path, environment: Environment) -> list[Path]:
    """Return the `User` folder of each installed VS Code, or fork of it."""
    roots = application_folders(home, environment)
    if environment.get("VSCODE_APPDATA"):
        roots.append(Path(environment["VSCODE_APPDATA"]))
    data = [root / name for root in roots for name in _names_in(root) if name in _EDITORS]
    in_home = set(_names_in(home))
    data += [home / folder for folder in _OTHER_DATA_FOLDERS if folder.partition("/")[0] in in_home]
    if environment.get("VSCODE_PORTABLE"):
        data.append(Path(environment["VSCODE_PORTABLE"], "user-data"))
    return _existing([folder / "User" for folder in data])


def _storage_of(extensions: list[str], home: Path, environment: Environment) -> list[Path]:
    users = user_folders(home, environment)
    return _existing([user / "globalStorage" / extension for user in users for extension in extensions])


def _task_folders(extension: str, home: Path, environment: Environment) -> list[Path]:
    """Return an extension's tasks, also where its setting `customStoragePath` has moved them."""
    _, _, name = extension.partition(".")
    found = []
    for storage in _storage_of([extension], home, environment):
        found.append(storage / "tasks")
        moved = _setting(storage.parent.parent / "settings.json", f"{name}.customStoragePath")
        if moved and os.path.isabs(moved):
            found.append(Path(moved, "tasks"))
    return found


def _setting(settings: Path, name: str) -> str | None:
    """Read one string from an editor's settings. They may have comments, so they are not JSON."""
    pattern = rf'(?m)^(?![ \t]*//).*?"{re.escape(name)}"\s*:\s*("(?:[^"\\]|\\.)*")'
    try:
        found = re.search(pattern, settings.read_text("utf-8-sig"))
        return str(json.loads(found[1])) if found else None
    except (OSError, ValueError):
        return None


def vscode_copilot(home: Path, environment: Environment) -> list[Path]:
    """Return the chats, and the file that names each workspace's folder. Other extensions' data lies around them."""
    found = []
    for user in user_folders(home, environment):
        found += _existing([user / "globalStorage" / "emptyWindowChatSessions"])
        workspaces = user / "workspaceStorage"
        for name in _names_in(workspaces):
            if os.path.exists(os.path.join(workspaces, name, "chatSessions")):
                found += [workspaces / name / "chatSessions", workspaces / name / "workspace.json"]
    return found


def cline(home: Path, environment: Environment) -> list[Path]:
    """Return the sessions and the older tasks. The folder around them also holds API keys."""
    data = tool_home(environment, "CLINE_DATA_DIR", tool_home(environment, "CLINE_DIR", home / ".cline") / "data")
    older = [data, *_storage_of(["saoudrizwan.claude-dev", "saoudrizwan.cline-nightly"], home, environment)]
    tasks = [folder / name for folder in older for name in ("tasks", "state/taskHistory.json")]
    return [tool_home(environment, "CLINE_SESSION_DATA_DIR", data / "sessions"), *_existing(tasks)]


def roo(home: Path, environment: Environment) -> list[Path]:
    return [
        *_task_folders("rooveterinaryinc.roo-cline", home, environment),
        *_task_folders("rooveterinaryinc.roo-code-nightly", home, environment),
    ]


def kilo_tasks(home: Path, environment: Environment) -> list[Path]:
    of_terminal = _existing([home / ".kilocode" / "cli" / "global" / "tasks"])
    return [*_task_folders("kilocode.kilo-code", home, environment), *of_terminal]


def continue_dev(home: Path, environment: Environment) -> list[Path]:
    return [tool_home(environment, "CONTINUE_GLOBAL_DIR", home / ".continue") / "sessions"]


def kiro(home: Path, environment: Environment) -> list[Path]:
    of_editor = [storage / "workspace-sessions" for storage in _storage_of(["kiro.kiroagent"], home, environment)]
    return [tool_home(environment, "KIRO_HOME", home / ".kiro") / "sessions", *of_editor]


def amp(home: Path, environment: Environment) -> list[Path]:
    usual = home / ".local" / "share"  # On Windows, Amp ignores the variable.
    roots = dict.fromkeys([tool_home(environment, "XDG_DATA_HOME", usual), usual])
    return [root / "amp" / "threads" for root in roots]


def droid(home: Path, environment: Environment) -> list[Path]:
    return [tool_home(environment, "FACTORY_HOME_OVERRIDE", home) / ".factory" / "sessions"]


def aider(home: Path, environment: Environment) -> list[Path]:
    """Return the history files. Aider writes one into each project, so if it is installed we look two folders deep."""
    found = [home / AIDER_FILE]
    chosen = environment.get("AIDER_CHAT_HISTORY_FILE", "")
    if os.path.isabs(chosen):
        found.append(Path(chosen))
    if os.path.isdir(home / ".aider"):
        name = chosen if chosen and not os.path.isabs(chosen) else AIDER_FILE
        tops = [top for top in _folders_in(str(home)) if os.path.basename(top) not in _NOT_SEARCHED]
        projects = [*tops, *(inner for top in tops for inner in _folders_in(top))]
        found += [Path(project, name) for project in projects if os.path.exists(os.path.join(project, name))]
    return found


def _folders_in(folder: str) -> list[str]:
    """List the folders that may be projects. A listing tells them from files, so a file costs no system call."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
        inner = sorted(entry.path for entry in entries if not entry.name.startswith(".") and entry.is_dir())
    except OSError:
        return []
    return inner if len(inner) <= _MOST_PROJECTS else []


FINDERS: tuple[Finder, ...] = (vscode_copilot, cline, roo, kilo_tasks, continue_dev, kiro, amp, droid, aider)
