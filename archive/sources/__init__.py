"""The registry of source formats."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from ..errors import ThreadkeepError
from . import (
    aistudio,
    antigravity,
    beads,
    browser_capture,
    chatgpt,
    chatgpt_side,
    claude_ai,
    claude_code,
    claude_code_side,
    claude_code_workflow,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    gemini_takeout,
    grok,
    hermes,
    hermes_traces,
    opencode,
    pi,
)
from .common import as_dict, as_list
from .contract import Head, Source

ENTRY_POINT_GROUP = "threadkeep.sources"
# Strict detectors come before loose ones.
BUILT_IN = (
    *claude_code_side.SOURCES,
    claude_code_workflow.RUNS,
    claude_code_workflow.JOURNAL,
    *hermes.SOURCES,
    *opencode.SOURCES,
    browser_capture.SOURCE,
    hermes_traces.ATIF,
    hermes_traces.ATOF,
    chatgpt.ASSETS,
    chatgpt.SOURCE,
    chatgpt_side.MANIFEST,
    chatgpt_side.TASKS,
    claude_ai.SOURCE,
    aistudio.SOURCE,
    gemini_cli.SOURCE,
    gemini_cli.PROJECTS,
    gemini_takeout.HTML,
    gemini_takeout.JSON,
    gemini_takeout.ASSETS,
    grok.SOURCE,
    antigravity.MARKDOWN,
    antigravity.JSON,
    antigravity.LOG,
    *copilot_cli.SOURCES,
    *pi.SOURCES,
    *codex.SOURCES,
    *claude_code.SOURCES,
    cursor.SOURCE,
    beads.SOURCE,
)


@cache
def registry() -> dict[str, Source]:
    found = {source.name: source for source in BUILT_IN}
    for source in _installed() if _may_be_installed() else ():
        if found.setdefault(source.name, source) is not source:
            raise ThreadkeepError(f"Two sources are named {source.name!r}. Uninstall the package that adds one.")
    return found


def _may_be_installed() -> bool:
    """importlib.metadata takes ten times as long to say that no package adds a source, which is the usual answer."""
    for folder in sys.path:
        names = []
        with suppress(OSError):
            names = [name for name in os.listdir(folder or ".") if name.endswith((".dist-info", ".egg-info"))]
        for name in names:
            with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                if f"[{ENTRY_POINT_GROUP}]".encode() in file.read():
                    return True
    return False


def _installed() -> list[Source]:
    from importlib.metadata import entry_points

    found = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        # Going on without it would rebuild the index without its sessions.
        try:
            found.append(entry.load())
        except Exception as error:
            raise ThreadkeepError(
                f"The source {entry.value} cannot be loaded ({error}). Mend or uninstall it."
            ) from error
        if not isinstance(found[-1], Source):
            raise ThreadkeepError(f"The entry point {entry.value} is not a Source. Mend or uninstall it.")
    return found


def by_content(head: Head) -> Source | None:
    return next((source for source in registry().values() if source.detect(head)), None)


def by_path(path: PurePosixPath) -> Source | None:
    return next((source for source in registry().values() if source.claims and source.claims(path)), None)


def versions() -> str:
    return " ".join(f"{name}={source.version}" for name, source in sorted(registry().items()))


def advice(head: Head) -> str | None:
    """What to do about a file that holds no transcript, but that a user may well take for an export."""
    if any("export_url" in as_dict(file) for record in head.records for file in as_list(record.get("data_files"))):
        return (
            "This is the manifest of a Claude.ai export, and holds no chats. Download the ZIPs that it lists"
            " (the chats are in those named conversations-*.zip), and ingest them."
        )
    return None
