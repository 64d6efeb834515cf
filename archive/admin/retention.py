"""How long the agents keep their own transcripts, and whether any are not archived yet."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...schemas.admin import Check
from .. import sources
from ..acquire import scanner, walker
from ..config import load_settings
from ..sources.common import as_dict
from ..sources.places.base import tool_home


def _claude_code(settings: dict[str, Any]) -> str | None:
    return f"deletes transcripts after {settings.get('cleanupPeriodDays', 30)} days, by cleanupPeriodDays"


def _gemini_cli(settings: dict[str, Any]) -> str | None:
    kept = as_dict(as_dict(settings.get("general")).get("sessionRetention"))
    if kept.get("enabled") is False:
        return None
    most = f", and keeps {kept['maxCount']} at most" if kept.get("maxCount") else ""
    return f"deletes chats after {kept.get('maxAge', '30d')}{most}, by general.sessionRetention"


def checks(root: Path, source: sqlite3.Connection) -> Iterator[Check]:
    home = Path.home()
    settings = load_settings(root)
    tools: list[tuple[str, Path, Callable[[dict[str, Any]], str | None]]] = [
        ("claude-code", tool_home(os.environ, "CLAUDE_CONFIG_DIR", home / ".claude"), _claude_code),
        ("gemini-cli", tool_home(os.environ, "GEMINI_CLI_HOME", home) / ".gemini", _gemini_cli),
    ]
    for origin, folder, policy in tools:
        if not folder.is_dir():
            continue
        path = folder / "settings.json"
        name = f"retention: {origin}"
        try:
            rule = policy(as_dict(json.loads(path.read_bytes())) if path.exists() else {})
        except (OSError, ValueError):
            yield Check(name=name, state="warning", detail=f"{path} is not plain JSON, so its retention is unknown.")
            continue
        if rule is None:
            yield Check(name=name, state="ok", detail=f"It keeps its transcripts ({path}).")
            continue
        formats = [known for known in sources.registry().values() if known.origin == origin]
        usual = [place for known in formats if known.folders for place in known.folders(home, os.environ)]
        places = [walker.Place(place, scanner.local_host(source, settings)) for place in usual]
        waiting = len(scanner.scan(root, source, places, settings).changed)
        advice = f"Files that changed since the last pass: {waiting:,}. Run `threadkeep sync`."
        detail = f"It {rule} in {path}. {advice if waiting else 'All of them are archived.'}"
        yield Check(name=name, state="warning" if waiting else "ok", detail=detail)
