"""What an index is built by and from, and which version of Threadkeep may write to it."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from ...schemas.settings import Settings
from .. import normalizer, sources
from ..errors import OutdatedError
from ..insights import stage as insights
from ..store import catalog, generations, tombstones

READING_VERSION = 3  # Raise it when framing, row building, lineage or the index's DDL changes.
PARSER = "parser "  # In a recipe, the start of the name under which a parser's version is kept.
_WRITER = "writer"
# Rows that differ only by their parser's version can share an index for a while. These must be the
# same.
_MUST_MATCH = ("schema", "search", "forgotten")


def _code() -> dict[str, Any]:
    parsers = {PARSER + name: version for name, version in sources.versions().items()}
    return {"schema": generations.schema_digest(), "reading": READING_VERSION, "search": normalizer.VERSION, **parsers}


def recipe(root: Path, settings: Settings) -> dict[str, Any]:
    """Everything that the derived tiers are a function of, apart from the raw bytes."""
    return _code() | {"cap": settings.max_record_bytes, "forgotten": tombstones.sessions(root)}


def can_extend(generation: Path | None, wanted: dict[str, Any]) -> bool:
    """Whether new rows may go into an index of another recipe, while its successor cannot be
    finished.
    """
    found = generations.recipe_of(generation)
    return all(found.get(name) == wanted[name] for name in _MUST_MATCH)


def claim(source: sqlite3.Connection, *, take_over: bool, wrote_before: bool) -> None:
    """Note this version as the archive's writer.

    Two versions that took turns would rebuild the index each time.
    """
    ours = _code() | {"insights": int(insights.VERSION)}
    theirs = json.loads(catalog.noted(source, _WRITER) or "{}")
    if theirs == ours:
        return
    newer = [name for name, number in ours.items() if isinstance(number, int) and theirs.get(name, 0) > number]
    if theirs and wrote_before:
        raise OutdatedError(
            "Threadkeep or one of its sources was upgraded while this ran, so it stops. Start it again."
        )
    if newer and not take_over:
        raise OutdatedError(
            f"A newer Threadkeep writes to this archive (its {newer[0]} is at version {theirs[newer[0]]}), so this one "
            "stops. Upgrade it, or run `threadkeep rebuild` to go back to it."
        )
    catalog.note(source, _WRITER, json.dumps(ours))
