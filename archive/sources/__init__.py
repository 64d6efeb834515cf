"""The registry of source formats."""

from functools import cache
from pathlib import PurePosixPath

from threadkeep.archive.sources import (
    beads,
    chatgpt,
    claude_ai,
    claude_code,
    claude_code_side,
    claude_code_workflow,
    codex,
)
from threadkeep.archive.sources.common import as_dict, as_list
from threadkeep.archive.sources.contract import Head, Source

# Strict detectors come before loose ones.
BUILT_IN = (
    claude_code_side.SPILLED_OUTPUT,
    claude_code_side.AGENT_META,
    claude_code_workflow.RUNS,
    claude_code_workflow.JOURNAL,
    chatgpt.ASSETS,
    chatgpt.SOURCE,
    claude_ai.SOURCE,
    codex.SOURCE,
    claude_code.SOURCE,
    beads.SOURCE,
)


@cache
def registry() -> dict[str, Source]:
    return {source.name: source for source in BUILT_IN}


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
