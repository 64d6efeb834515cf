"""The files that a session's edit calls name, each with its diff."""

import ntpath
import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ...schemas.records import ToolCall
from ..ids import digest63, identity
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import statements
from .diffs import changes

SQL = statements(__file__)
DIFF_LENGTH = 4000  # Characters. The transcript has the rest, compressed.
_WINDOWS = re.compile(r"[A-Za-z]:[/\\]|\\\\")
_INNER_WORKTREE = re.compile(r"^(?:\.claude/worktrees|\.worktrees)/[^/]+/")


class Place(NamedTuple):
    cwd: str | None
    worktree: str | None


def record(db: Connection, bodies: Bodies, session: int, place: Place, version: str) -> list[str]:
    """Returns the path of each of the session's edits."""
    basis = digest63(repr((version, *place)).encode())
    calls = db.execute(SQL["new_calls"], {"session": session, "basis": basis}).fetchall()
    db.executemany(SQL["clear"], [(call[0],) for call in calls if call[-1]])
    db.executemany(SQL["add"], (row for call in calls for row in _rows(bodies, place, basis, *call[:-1])))
    return [path for (path,) in db.execute(SQL["paths"], (session,))]


def _rows(
    bodies: Bodies, place: Place, basis: int, call: int, richness: int, origin: str, page: int, slot: int
) -> Iterator[tuple[Any, ...]]:
    blocks = [block for block in bodies.blocks(page, slot, None) if type(block) is ToolCall]
    for block in blocks:
        if len(blocks) > 1 and identity(origin, "call", block.key) != call:
            continue
        workdir = block.input.get("workdir") if isinstance(block.input, dict) else None
        by_file: dict[tuple[str, str | None], tuple[str, list[str]]] = {}
        for path, operation, lines in changes(block.input, block.path, block.command):
            where = locate(path, place, workdir if isinstance(workdir, str) else "")
            by_file[where] = (operation, by_file[where][1] + lines if where in by_file else lines)
        for where, (operation, lines) in by_file.items():
            diff = "\n".join(["", *lines]).replace("\0", "\ufffd")
            # Where a call does not show the lines that it writes over or deletes, their number is unknown.
            added = diff.count("\n+") if lines or operation == "delete" else None
            removed = diff.count("\n-") if lines and operation == "edit" else None
            cut = len(diff) > DIFF_LENGTH + 1
            yield call, richness, basis, *where, operation, added, removed, cut, diff[1 : DIFF_LENGTH + 1] or None


@lru_cache(4096)
def locate(path: str, place: Place, workdir: str = "") -> tuple[str, str | None]:
    """The whole path, and the path within the checkout (or else the working folder) if it lies there."""
    windows = _WINDOWS.match(path) or _WINDOWS.match(place.cwd or "")
    paths = ntpath if windows else posixpath
    whole: str = paths.normpath(paths.join(place.cwd or "", workdir, path.replace("\0", "\ufffd")))
    if not (top := place.worktree or place.cwd):
        return whole, None if paths.isabs(whole) else whole
    top = paths.join(paths.normpath(top), "")
    if not paths.normcase(whole).startswith(paths.normcase(top)):
        return whole, None
    return whole, _INNER_WORKTREE.sub("", whole[len(top) :].replace(paths.sep, "/"))
