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
    """Any tracker's export has ids, titles and priorities, so away from `.beads` more is asked of it."""
    at_home = ".beads" in head.path.parts
    return head.path.suffix == ".jsonl" and any(
        (_is_interaction(line) and (at_home or "issue_id" in line))
        or (_is_issue(line) and (at_home or ("issue_type" in line and line["priority"] in (0, 1, 2, 3, 4))))
        for line in head.records
    )


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    repository = str(next((above for above in record.path.parents if above.name == ".beads"), record.path).parent)
    data, created = {**line, "repository": repository}, from_iso(line.get("created_at"))
    if line.get("_type") == "memory":
        yield r.Fact("beads_memory", r.scoped(repository, line["key"]), data)
    elif line.get("_type", "issue") != "issue":
        yield r.Event(repository, str(line["_type"]), created, unknown=True)
    elif _is_interaction(line):
        yield r.Fact("beads_interaction", r.scoped(repository, line["id"]), data, at=created, revision=0)
    else:
        data["times"] = {name: from_iso(value) for name, value in line.items() if name.endswith("_at")}
        revision = max(filter(None, map(data["times"].get, ("updated_at", "deleted_at"))), default=0)
        yield r.Fact("beads_issue", r.scoped(repository, line["id"]), data, at=created, revision=revision)


SOURCE = Source("beads", "beads", VERSION, detect, parse)
