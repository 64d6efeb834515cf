"""How long the agents keep their own transcripts, and whether any are not archived yet."""

import json
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...schemas.admin import Check
from ..acquire import scanner, walker
from ..config import load_settings
from ..errors import UnreadableError
from ..sources.common import as_dict
from ..sources.places.base import tool_home
from ..transcripts.tool_files import folders_of


class Retention(NamedTuple):
    sentence: str  # What the tool does, and which setting says so.
    deletes: bool


class _Setting(NamedTuple):
    value: Any
    file: Path | None  # None if no file sets it.


def _claude_home() -> Path:
    return tool_home(os.environ, "CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def _gemini_home() -> Path:
    return tool_home(os.environ, "GEMINI_CLI_HOME", Path.home()) / ".gemini"


def _claude_code() -> Retention:
    managed = _system_folder("/etc/claude-code", "ClaudeCode", "C:/Program Files/ClaudeCode")
    drop_ins = sorted((managed / "managed-settings.d").glob("*.json"), reverse=True)
    own = _claude_home() / "settings.json"
    days = _setting([*drop_ins, managed / "managed-settings.json", own], "cleanupPeriodDays")
    if days.file is None:
        sentence = (
            f"It deletes transcripts after 30 days (its default). To change that, set cleanupPeriodDays in {own}."
        )
    else:
        sentence = f"It deletes transcripts after {days.value} days, by cleanupPeriodDays in {days.file}."
    return Retention(sentence, deletes=True)


def _gemini_cli() -> Retention:
    system = _system_folder("/etc/gemini-cli", "GeminiCli", "C:/ProgramData/gemini-cli")
    overrides = tool_home(os.environ, "GEMINI_CLI_SYSTEM_SETTINGS_PATH", system / "settings.json")
    defaults = tool_home(os.environ, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", overrides.with_name("system-defaults.json"))
    own = _gemini_home() / "settings.json"
    files = [overrides, own, defaults]
    enabled = _setting(files, "general", "sessionRetention", "enabled")
    if enabled.value is False:
        return Retention(f"It keeps its transcripts, by general.sessionRetention in {enabled.file}.", deletes=False)
    age = _setting(files, "general", "sessionRetention", "maxAge")
    count = _setting(files, "general", "sessionRetention", "maxCount")
    rule = f"It deletes chats after {age.value or '30d (its default)'}"
    if count.value:
        rule += f", and keeps {count.value} at most"
    setters = dict.fromkeys(str(setting.file) for setting in (age, count) if setting.file)
    if setters:
        return Retention(f"{rule}, by general.sessionRetention in {' and '.join(setters)}.", deletes=True)
    return Retention(f"{rule}. To change that, set general.sessionRetention in {own}.", deletes=True)


def _system_folder(on_linux: str, on_macos: str, on_windows: str) -> Path:
    folders = {"darwin": f"/Library/Application Support/{on_macos}", "win32": on_windows}
    return Path(folders.get(sys.platform, on_linux))


def _setting(files: list[Path], *keys: str) -> _Setting:
    """Find a setting in the first of the files that has it."""
    for path in filter(os.path.exists, files):
        try:
            value = json.loads(path.read_bytes())
        except (OSError, ValueError):
            raise UnreadableError(f"{path} is not plain JSON, so its retention is unknown.") from None
        for key in keys:
            value = as_dict(value).get(key)
        if value is not None:
            return _Setting(value, path)
    return _Setting(None, None)


class _Tool(NamedTuple):
    home: Callable[[], Path]
    retention: Callable[[], Retention]


_TOOLS = {"claude-code": _Tool(_claude_home, _claude_code), "gemini-cli": _Tool(_gemini_home, _gemini_cli)}
_FIXED_RULES = {"vscode-copilot": "It keeps 400 chats at most."}


def describe(origin: str) -> str | None:
    """Say how soon a tool deletes its history. None if no rule of it is known."""
    if origin not in _TOOLS:
        return _FIXED_RULES.get(origin)
    try:
        return _TOOLS[origin].retention().sentence
    except UnreadableError as error:
        return str(error)


def checks(root: Path, source: sqlite3.Connection) -> Iterator[Check]:
    for origin, tool in _TOOLS.items():
        if not tool.home().is_dir():
            continue
        name = f"retention: {origin}"
        try:
            rule = tool.retention()
        except UnreadableError as error:
            yield Check(name=name, state="warning", detail=str(error))
            continue
        if not rule.deletes:
            yield Check(name=name, state="ok", detail=rule.sentence)
            continue
        waiting = _waiting_files(root, source, origin)
        if waiting:
            advice = f"Files that wait to be read: {waiting:,}. Run `threadkeep sync`."
            yield Check(name=name, state="warning", detail=f"{rule.sentence} {advice}")
        else:
            yield Check(name=name, state="ok", detail=f"{rule.sentence} All of them are archived.")


def _waiting_files(root: Path, source: sqlite3.Connection, origin: str) -> int:
    settings = load_settings(root)
    host = scanner.local_host(source, settings)
    places = [walker.Place(folder, host) for folder in folders_of(origin)]
    return len(scanner.scan(root, source, places, settings).changed)
