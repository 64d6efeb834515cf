"""The registry of source formats."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import PurePosixPath

from ..errors import ThreadkeepError
from . import (
    aistudio,
    antigravity,
    antigravity_export,
    antigravity_side,
    beads,
    browser_capture,
    chatgpt,
    chatgpt_side,
    claude_ai,
    claude_ai_side,
    claude_code,
    claude_code_side,
    claude_code_workflow,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    gemini_cli_side,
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
    *claude_ai_side.SOURCES,
    aistudio.SOURCE,
    gemini_cli.SOURCE,
    *gemini_cli_side.SOURCES,
    gemini_takeout.HTML,
    gemini_takeout.JSON,
    gemini_takeout.ASSETS,
    grok.SOURCE,
    *antigravity_export.SOURCES,
    antigravity.LOG,
    *antigravity_side.SOURCES,
    *copilot_cli.SOURCES,
    *pi.SOURCES,
    *codex.SOURCES,
    *claude_code.SOURCES,
    *cursor.SOURCES,
    beads.SOURCE,
)


@cache
def registry() -> dict[str, Source]:
    """Return every source by name: the built-in ones, then those that installed packages add."""
    found = {source.name: source for source in BUILT_IN}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        source = _load(entry)
        if found.setdefault(source.name, source) is not source:
            raise ThreadkeepError(f"Two sources are named {source.name!r}. Uninstall the package that adds one.")
    return found


def _load(entry: EntryPoint) -> Source:
    """Load a package's source. A failure is an error, since going on would rebuild the index without its sessions."""
    try:
        source = entry.load()
    except Exception as error:
        message = f"The source {entry.value} cannot be loaded ({error}). Mend or uninstall it."
        raise ThreadkeepError(message) from error
    if not isinstance(source, Source):
        raise ThreadkeepError(f"The entry point {entry.value} is not a Source. Mend or uninstall it.")
    return source


def by_content(head: Head) -> Source | None:
    return next((source for source in registry().values() if source.detect(head)), None)


def by_path(path: PurePosixPath) -> Source | None:
    return next((source for source in registry().values() if source.claims and source.claims(path)), None)


def versions() -> str:
    return " ".join(f"{name}={source.version}" for name, source in sorted(registry().items()))


def advice(head: Head) -> str | None:
    """Say what to do about a file that holds no transcript, but that a user may well take for an export."""
    listed = [as_dict(file) for record in head.records for file in as_list(record.get("data_files"))]
    if any("export_url" in file for file in listed):
        return (
            "This is the manifest of a Claude.ai export, and holds no chats. Download the ZIPs that it lists"
            " (the chats are in those named conversations-*.zip), and ingest them."
        )
    return None
