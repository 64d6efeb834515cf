"""Beads, the issue tracker that agents keep in a repository: facts beside the conversations."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...schemas import records as r
from ..times import from_iso
from .contract import Head, NoState, Record, Source

VERSION = 1


def _is_issue(line: dict[str, Any]) -> bool:
    return line.keys() >= {"id", "title", "priority", "created_at", "updated_at"}


def _is_interaction(line: dict[str, Any]) -> bool:
    return str(line.get("id")).startswith("int-") and line.keys() >= {"kind", "created_at"}


def detect(head: Head) -> bool:
    if head.path.suffix != ".jsonl":
        return False
    if ".beads" in head.path.parts:
        return any(_is_interaction(line) or _is_issue(line) for line in head.records)
    return any(map(_is_unmistakable, head.records))


def _is_unmistakable(line: dict[str, Any]) -> bool:
    """Whether a line is of Beads wherever it lies. Any tracker's export has ids, titles and priorities."""
    if _is_interaction(line) and "issue_id" in line:
        return True
    return _is_issue(line) and "issue_type" in line and line["priority"] in (0, 1, 2, 3, 4)


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    store = next((folder for folder in record.path.parents if folder.name == ".beads"), record.path)
    repository = str(store.parent)
    data = {**line, "repository": repository}
    created = from_iso(line.get("created_at"))
    if line.get("_type") == "memory":
        yield r.Fact("beads_memory", r.scoped(repository, line["key"]), data)
    elif line.get("_type", "issue") != "issue":
        yield r.Event(repository, str(line["_type"]), created, unknown=True)
    elif _is_interaction(line):
        yield r.Fact("beads_interaction", r.scoped(repository, line["id"]), data, at=created, revision=0)
    else:
        times = {name: from_iso(value) for name, value in line.items() if name.endswith("_at")}
        data["times"] = times
        revision = max(times.get("updated_at") or 0, times.get("deleted_at") or 0)
        yield r.Fact("beads_issue", r.scoped(repository, line["id"]), data, at=created, revision=revision)


SOURCE = Source("beads", "beads", VERSION, detect, parse)
