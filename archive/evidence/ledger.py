"""A repository's Beads issues: what the archive holds of them, and what its ledger files say now."""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from .. import times
from ..sources.common import as_dict

_MOST_BYTES = 256 << 20


class Issue(NamedTuple):
    id: str
    title: str
    status: str
    updated_at: datetime | None
    closed_by: str | None  # The provider's id of a session.
    seen_in: str


class Ledger:
    def __init__(self) -> None:
        self.issues: dict[str, Issue] = {}
        self.statuses_held: set[tuple[str, str]] = set()  # Each issue and status that the interaction log records.
        self.consulted: list[str] = []
        self._is_whole = True
        self._is_live = False  # Whether the repository's own file of issues was read.
        self._newest = times.EPOCH

    def covers(self, moment: datetime | None) -> bool:
        """Tell whether it would show a change made then. The archive's copy may be older than that."""
        is_recent_enough = self._is_live or (moment is not None and self._newest > moment)
        return self._is_whole and is_recent_enough

    def add(self, lines: Iterable[Any], seen_in: str) -> None:
        """Take in lines of either ledger file. The latest state of an issue wins, and on a tie the one added last."""
        for line in map(as_dict, lines):
            if seen_in not in self.consulted:
                self.consulted.append(seen_in)
            change = as_dict(line.get("extra"))
            if change.get("field") == "status":
                self.statuses_held.add((str(line.get("issue_id")), str(change.get("new_value"))))
            elif isinstance(line.get("id"), str) and "title" in line:
                self._add_issue(line, seen_in)

    def _add_issue(self, line: dict[str, Any], seen_in: str) -> None:
        closed_by = line.get("closed_by_session")
        issue = Issue(
            id=line["id"],
            title=str(line["title"]),
            status=str(line.get("status") or "open"),  # Beads leaves out a field that has its default value.
            updated_at=times.to_datetime(times.from_iso(line.get("updated_at"))),
            closed_by=str(closed_by) if closed_by else None,
            seen_in=seen_in,
        )
        updated_at = issue.updated_at or times.EPOCH
        known = self.issues.get(issue.id)
        if known is None or updated_at >= (known.updated_at or times.EPOCH):
            self.issues[issue.id] = issue
        self._newest = max(self._newest, updated_at)

    def add_files(self, folder: Path) -> None:
        for name in ("issues.jsonl", "interactions.jsonl"):
            path = folder / ".beads" / name
            if not os.path.isfile(path):
                continue
            self.add(self._lines(path), str(path))
            if name == "issues.jsonl":
                self._is_live = True

    def _lines(self, path: Path) -> Iterator[Any]:
        try:
            with path.open("rb") as file:
                data = file.read(_MOST_BYTES + 1)
        except OSError as error:
            self._mark_incomplete(f"{path} cannot be read: {error.strerror}")
            return
        if len(data) > _MOST_BYTES:
            self._mark_incomplete(f"{path} is past the limit of {_MOST_BYTES >> 20} MiB, and was not read")
            return
        bad = 0
        for line in filter(bytes.strip, data.removeprefix(b"\xef\xbb\xbf").splitlines()):
            try:
                yield msgspec.json.decode(line)
            except (ValueError, RecursionError):
                bad += 1
        if bad:
            self._mark_incomplete(f"{path} has lines that are not JSON: {bad}")

    def _mark_incomplete(self, why: str) -> None:
        self.consulted.append(why)
        self._is_whole = False
