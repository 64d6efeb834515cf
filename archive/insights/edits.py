"""The files that a session's edit calls name, each with its diff."""

import json
import ntpath
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ...schemas.records import ToolCall
from ..ids import digest63, identity
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import statements
from . import shell_writes
from .diffs import Change, changes

SQL = statements(__file__)
DIFF_LENGTH = 4000  # Characters. The transcript has the rest, compressed.
_WINDOWS = re.compile(r"[A-Za-z]:[/\\]|\\\\")
_IN_HOME = re.compile(r"~(?:[/\\]|$)")
_INNER_WORKTREE = re.compile(r"^(?:\.claude/worktrees|\.worktrees)/[^/]+/")
_WORKDIR = re.compile(r'"workdir":("(?:[^"\\]|\\.)*")')  # In a call's stored `input`.

Location = tuple[str, str | None]  # A file's whole path, and its path within the checkout.


class Place(NamedTuple):
    cwd: str | None
    worktree: str | None


class _StoredCall(NamedTuple):
    """A row of the `new_calls` query."""

    id: int
    richness: int
    origin: str
    page: int
    slot: int
    has_old_edits: bool


def record(db: Connection, bodies: Bodies, bounds: dict[str, int], place: Place, version: str) -> list[str]:
    """Store the edits of the session's new or changed calls. Return the path of each edit that did not fail."""
    basis = digest63(repr((version, *place)).encode())  # Edits that were stored on another basis are stale.
    _record_commands(db, bounds, place, basis)
    found = db.execute(SQL["new_calls"], bounds | {"basis": basis})
    calls = [_StoredCall(*row) for row in found]
    db.executemany(SQL["clear"], [{"call": call.id} for call in calls if call.has_old_edits])
    db.executemany(SQL["add"], (row for call in calls for row in _rows(bodies, call, place, basis)))
    return [path for (path,) in db.execute(SQL["paths"], bounds)]


def _record_commands(db: Connection, bounds: dict[str, int], place: Place, basis: int) -> None:
    """Store the edits that new shell commands make."""
    found = db.execute(SQL["new_commands"], bounds | {"basis": basis}).fetchall()
    for call, richness, command, arguments in found:
        key = {"call": call, "richness": richness, "basis": basis}
        workdir = _WORKDIR.search(arguments or "")
        by_file = _by_file(shell_writes.changes(command), place, json.loads(workdir[1]) if workdir else "")
        db.execute(SQL["clear"], key)
        db.executemany(SQL["add"], _file_rows(key, by_file))
        db.execute(SQL["parsed"], key)


def _rows(bodies: Bodies, call: _StoredCall, place: Place, basis: int) -> Iterator[dict[str, Any]]:
    blocks = [block for block in bodies.blocks(call.page, call.slot, None) if type(block) is ToolCall]
    for block in blocks:
        if len(blocks) > 1 and identity(call.origin, "call", block.key) != call.id:
            continue
        workdir = block.input.get("workdir") if isinstance(block.input, dict) else None
        found = changes(block.input, block.path, block.command, block.name)
        by_file = _by_file(found, place, workdir if isinstance(workdir, str) else "")
        yield from _file_rows({"call": call.id, "richness": call.richness, "basis": basis}, by_file)


def _file_rows(key: dict[str, int], by_file: dict[Location, Change]) -> Iterator[dict[str, Any]]:
    for (path, relative), change in by_file.items():
        yield {**key, "path": path, "relative": relative, **_diff_columns(change)}


def _by_file(found: Iterable[Change], place: Place, workdir: str) -> dict[Location, Change]:
    """Merge the changes that one call makes to the same file."""
    by_file: dict[Location, Change] = {}
    for change in found:
        location = locate(change.path, place, workdir, change.folder)
        lines = by_file[location].lines if location in by_file else []
        lines += change.lines
        by_file[location] = change._replace(lines=lines)
    return by_file


def _diff_columns(change: Change) -> dict[str, Any]:
    diff = "\n".join(change.lines).replace("\0", "\ufffd")
    # Where a call does not show the lines that it writes over or deletes, their number is unknown.
    knows_added = change.lines or change.operation == "delete"
    knows_removed = change.lines and change.operation == "edit"
    return {
        "operation": change.operation,
        "added": _count_lines(diff, "+") if knows_added else None,
        "removed": _count_lines(diff, "-") if knows_removed else None,
        "cut": len(diff) > DIFF_LENGTH,
        "diff": diff[:DIFF_LENGTH] or None,
    }


def _count_lines(diff: str, mark: str) -> int:
    return diff.count(f"\n{mark}") + diff.startswith(mark)


@lru_cache(4096)
def locate(path: str, place: Place, *folders: str) -> Location:
    """Return the whole path, and the path within the checkout (or else the working folder) if it lies there.

    `folders` are those that the call moved to from the session's working folder, in order.
    """
    is_windows = _WINDOWS.match(path) or _WINDOWS.match(place.cwd or "")
    paths = ntpath if is_windows else posixpath
    whole = ""
    for step in (place.cwd or "", *folders, path):
        # The home folder's path is not known, so `~` stays as it was written.
        whole = step if _IN_HOME.match(step) else paths.join(whole, step)
    whole = paths.normpath(whole.replace("\0", "\ufffd"))
    top = place.worktree or place.cwd
    if not top:
        return whole, None if paths.isabs(whole) or _IN_HOME.match(whole) else whole
    top = paths.join(paths.normpath(top), "")
    if not paths.normcase(whole).startswith(paths.normcase(top)):
        return whole, None
    relative = whole[len(top) :].replace(paths.sep, "/")
    return whole, _INNER_WORKTREE.sub("", relative)
