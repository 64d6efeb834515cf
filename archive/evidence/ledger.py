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
        self._is_whole, self._is_live, self._newest = True, False, times.EPOCH

    def covers(self, moment: datetime | None) -> bool:
        """Whether it would show a change made then. The archive's copy may be older than that."""
        return self._is_whole and (self._is_live or (moment is not None and self._newest > moment))

    def add(self, lines: Iterable[Any], seen_in: str) -> None:
        """Lines of either ledger file. The latest state of an issue wins, and on a tie the one added last."""
        for line in map(as_dict, lines):
            if seen_in not in self.consulted:
                self.consulted.append(seen_in)
            change = as_dict(line.get("extra"))
            if change.get("field") == "status":
                self.statuses_held.add((str(line.get("issue_id")), str(change.get("new_value"))))
            elif isinstance(line.get("id"), str) and "title" in line:
                at = times.to_datetime(times.from_iso(line.get("updated_at")))
                # Beads leaves out a field that has its default value.
                status, closed_by = str(line.get("status") or "open"), line.get("closed_by_session")
                issue = Issue(line["id"], str(line["title"]), status, at, closed_by and str(closed_by), seen_in)
                if (at or times.EPOCH) >= (self.issues.get(issue.id, issue).updated_at or times.EPOCH):
                    self.issues[issue.id] = issue
                self._newest = max(self._newest, at or times.EPOCH)

    def add_files(self, folder: Path) -> None:
        for name in ("issues.jsonl", "interactions.jsonl"):
            if os.path.isfile(path := folder / ".beads" / name):
                self.add(self._lines(path), str(path))
                self._is_live |= name == "issues.jsonl"

    def _lines(self, path: Path) -> Iterator[Any]:
        try:
            with path.open("rb") as file:
                data = file.read(_MOST_BYTES + 1)
        except OSError as error:
            self._lacks(f"{path} cannot be read: {error.strerror}")
            return
        if len(data) > _MOST_BYTES:
            self._lacks(f"{path} is past the limit of {_MOST_BYTES >> 20} MiB, and was not read")
            return
        bad = 0
        for line in filter(bytes.strip, data.removeprefix(b"\xef\xbb\xbf").splitlines()):
            try:
                yield msgspec.json.decode(line)
            except (ValueError, RecursionError):
                bad += 1
        if bad:
            self._lacks(f"{path} has lines that are not JSON: {bad}")

    def _lacks(self, why: str) -> None:
        self.consulted.append(why)
        self._is_whole = False
