"""Where Claude Code, Codex and the other agents with long parsers keep their history."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from .base import Environment, application_folders, tool_home

ANTIGRAVITY_APPS = ("antigravity", "antigravity-cli", "antigravity-ide")
COWORK_FOLDER = "local-agent-mode-sessions"
_CLAUDE_FILES = ("projects", "history.jsonl", "plans", "agent-memory", "CLAUDE.md")
_OTHER_CLAUDE_FOLDERS = (".config/claude", "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig")
_CODEX_FILES = (
    "sessions",
    "archived_sessions",
    "session_index.jsonl",
    "history.jsonl",
    "external_agent_session_imports.json",
    "memories",
    "memories_v2",
)


def claude_code(home: Path, environment: Environment) -> list[Path]:
    """Return the usual places, and those of the less usual ones that exist."""
    config = tool_home(environment, "CLAUDE_CONFIG_DIR", home / ".claude")
    usual = [config / name for name in _CLAUDE_FILES]
    unusual = [home / folder / name for folder in _OTHER_CLAUDE_FOLDERS for name in _CLAUDE_FILES]
    for app in _claude_desktop(home, environment):
        unusual += [app / COWORK_FOLDER, app / "claude-code-sessions"]
    return usual + [path for path in unusual if os.path.exists(path)]


def _claude_desktop(home: Path, environment: Environment) -> list[Path]:
    """Return where Claude Desktop would keep its data on macOS, Linux and Windows."""
    roots = application_folders(home, environment)
    # Windows gives an app from its store a roaming folder of its own.
    packages = tool_home(environment, "LOCALAPPDATA", home / "AppData/Local") / "Packages"
    with suppress(OSError):
        roots += sorted(packages.glob("*Claude_*/LocalCache/Roaming"))
    return [root / name for root in roots for name in ("Claude", "Claude-3p")]


def codex_home(home: Path, environment: Environment) -> Path:
    return tool_home(environment, "CODEX_HOME", home / ".codex")


def codex(home: Path, environment: Environment) -> list[Path]:
    return [codex_home(home, environment) / name for name in _CODEX_FILES]


def antigravity(home: Path, environment: Environment) -> list[Path]:
    gemini = home / ".gemini"
    cli = gemini / "antigravity-cli"
    places = [gemini / app / name for app in ANTIGRAVITY_APPS for name in ("brain", "annotations")]
    return [*places, cli / "history.jsonl", cli / "cache" / "last_conversations.json"]


def copilot_cli(home: Path, environment: Environment) -> list[Path]:
    return [tool_home(environment, "COPILOT_HOME", home / ".copilot") / "session-state"]


def copilot_store(home: Path, environment: Environment) -> list[Path]:
    return [folder.with_name("session-store.db") for folder in copilot_cli(home, environment)]


def cursor(home: Path, environment: Environment) -> list[Path]:
    usual = home / ".cursor"
    # The variable moves only the command-line agent's files, so the editor's are still in the usual place.
    roots = dict.fromkeys([usual, tool_home(environment, "CURSOR_DATA_DIR", usual)])
    return [*(root / "projects" for root in roots), usual / "plans"]


def gemini_cli(home: Path, environment: Environment) -> list[Path]:
    root = tool_home(environment, "GEMINI_CLI_HOME", home)
    usual = root / ".gemini"
    sandboxed = root / ".cache" / ".gemini"  # The macOS sandbox lets the tool write only here.
    places = [folder / name for folder in (usual, sandboxed) for name in ("tmp", "projects.json")]
    return [*places, usual / "GEMINI.md"]


def hermes(home: Path, environment: Environment) -> list[Path]:
    """Return the databases. The folder around them also holds login data, and often a checkout of Hermes itself."""
    found = []
    for root in _hermes_homes(home, environment):
        found += [root / "state.db", *sorted(root.glob("profiles/*/state.db"))]
    return found


def _hermes_homes(home: Path, environment: Environment) -> list[Path]:
    if environment.get("HERMES_HOME"):
        chosen = Path(environment["HERMES_HOME"])
        # Under a profile, Hermes sets the variable to that profile's folder.
        return [chosen.parent.parent if chosen.parent.name == "profiles" else chosen]
    on_windows = tool_home(environment, "LOCALAPPDATA", home / "AppData" / "Local") / "hermes"
    if sys.platform == "win32" or on_windows.is_dir():
        return [on_windows, home / ".hermes"]
    return [home / ".hermes"]


def opencode(home: Path, environment: Environment) -> list[Path]:
    """Return the databases and the older messages. The folder around them also holds login data and git objects."""
    folder = tool_home(environment, "XDG_DATA_HOME", home / ".local" / "share") / "opencode"
    databases = [folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))]
    chosen = environment.get("OPENCODE_DB")
    if chosen and chosen != ":memory:" and folder / chosen not in databases:
        databases.append(folder / chosen)  # OpenCode takes a relative path from its data folder.
    return [*databases, folder / "storage" / "message", folder / "storage" / "session"]


def pi(home: Path, environment: Environment) -> list[Path]:
    agent = tool_home(environment, "PI_CODING_AGENT_DIR", home / ".pi" / "agent")
    found = [agent / "sessions"]
    for setting in (environment.get("PI_CODING_AGENT_SESSION_DIR"), _pi_setting(agent)):
        if not setting:
            continue
        folder = home / setting[2:] if setting.startswith(("~/", "~\\")) else Path(setting)
        # A relative folder lies in whichever project Pi was started in.
        if folder.is_absolute() and folder not in found:
            found.append(folder)
    return found


def _pi_setting(agent: Path) -> str | None:
    try:
        folder = json.loads((agent / "settings.json").read_bytes())["sessionDir"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return folder if isinstance(folder, str) else None


FINDERS = (claude_code, codex, antigravity, copilot_cli, copilot_store, cursor, gemini_cli, hermes, opencode, pi)
