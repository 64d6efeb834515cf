"""Naming Threadkeep's MCP server in the settings of each agent, and taking it out."""

import os
import sys
from collections.abc import Callable, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..sources.places.base import tool_home
from .config_files import edit_file, edited_text

SERVER = "threadkeep"
Entry = dict[str, Any]


def _plain(command: list[str]) -> Entry:
    return {"command": command[0], "args": command[1:]}


def _stdio(command: list[str]) -> Entry:
    return {"type": "stdio", **_plain(command)}


def _copilot(command: list[str]) -> Entry:
    return {"type": "local", **_plain(command), "tools": ["*"]}


def _opencode(command: list[str]) -> Entry:
    return {"type": "local", "command": command}


class Client(NamedTuple):
    """An agent that speaks MCP."""

    name: str
    sign: Path  # It exists once the agent has run here.
    file: Path
    table: str = "mcpServers"
    entry: Callable[[list[str]], Entry] = _plain


def known_clients() -> list[Client]:
    home = Path.home()

    def moved(variable: str, usual: Path) -> Path:
        return tool_home(os.environ, variable, usual).expanduser()

    claude = moved("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = moved("CODEX_HOME", home / ".codex")
    gemini = moved("GEMINI_CLI_HOME", home) / ".gemini"
    copilot = moved("COPILOT_HOME", home / ".copilot")
    qwen = moved("QWEN_HOME", home / ".qwen")
    kiro = moved("KIRO_HOME", home / ".kiro")
    droid = moved("FACTORY_HOME_OVERRIDE", home) / ".factory"
    opencode = moved("XDG_CONFIG_HOME", home / ".config") / "opencode"
    return [
        Client("claude-code", claude, moved("CLAUDE_CONFIG_DIR", home) / ".claude.json", entry=_stdio),
        Client("codex", codex, codex / "config.toml", table="mcp_servers"),
        Client("gemini-cli", gemini / "tmp", gemini / "settings.json"),
        Client("copilot-cli", copilot, copilot / "mcp-config.json", entry=_copilot),
        Client("cursor", home / ".cursor", home / ".cursor" / "mcp.json"),
        Client("opencode", opencode, opencode / "opencode.json", table="mcp", entry=_opencode),
        Client("qwen-code", qwen, qwen / "settings.json"),
        Client("droid", droid, droid / "mcp.json", entry=_stdio),
        Client("kiro", kiro, kiro / "settings" / "mcp.json"),
    ]


def clients_here() -> list[Client]:
    return [client for client in known_clients() if client.sign.is_dir()]


def server_command(root: Path) -> list[str]:
    # Without -P, Python would import modules from the project that the agent works in.
    return [sys.executable, "-P", "-m", "threadkeep", "--archive", str(root), "mcp"]


def is_registered(root: Path, client: Client) -> bool:
    return edited_text(client.file, partial(_add, root, client)) is None


def register(root: Path, client: Client) -> bool:
    """Name the server in the agent's settings. Returns False if it was there already."""
    return edit_file(client.file, partial(_add, root, client))


def unregister(client: Client) -> bool:
    """Take out what `register` wrote. Returns False if there was nothing."""
    is_named = client.file.is_file() and SERVER.encode() in client.file.read_bytes()
    return is_named and edit_file(client.file, partial(_remove, client))


def _add(root: Path, client: Client, settings: MutableMapping[str, Any]) -> None:
    wanted = client.entry(server_command(root))
    present = settings.get(client.table, {}).get(SERVER)
    if present is None and client.table in settings:
        settings[client.table][SERVER] = wanted
    elif present is None:
        settings[client.table] = {SERVER: wanted}
    elif _is_ours(present):  # The user may have changed its other fields.
        present.update({name: wanted[name] for name in ("command", "args") if name in wanted})


def _remove(client: Client, settings: MutableMapping[str, Any]) -> None:
    servers = settings.get(client.table, {})
    if SERVER in servers and _is_ours(servers[SERVER]):
        if len(servers) == 1:
            del settings[client.table]
        else:
            del servers[SERVER]


def _is_ours(entry: Entry) -> bool:
    """Tell our entry from one that the user wrote, which is left as it is."""
    words = entry.get("args") or entry.get("command")
    return isinstance(words, list) and "-P -m threadkeep --archive" in " ".join(words)
