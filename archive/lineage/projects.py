"""Which project a working folder belongs to. A git worktree folds into its repository."""

import os
import re
import sqlite3
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from .. import stalls
from ..errors import StalledError
from ..store import catalog
from ..store.durable_db import transaction
from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
# Where tools and people usually put worktrees: this still works when the folder is long gone.
_USUAL_WORKTREE = re.compile(
    r"(.+?)(?:[/\\](?:\.claude[/\\]|\.git[/\\])?\.?worktrees|(?:[.-]|__)worktrees)[/\\][^/\\]+"
)
# A tool's own folder of worktrees says the repository's name, but not where it is.
_TOOLS_WORKTREE = re.compile(
    r".*?[/\\](?:\.codex[/\\]worktrees[/\\][^/\\]+[/\\]([^/\\]+)"
    r"|(?:\.cursor[/\\]worktrees|\.claude-worktrees|conductor[/\\]workspaces)[/\\]([^/\\]+)[/\\][^/\\]+)"
)
_TOOL_FOLDER = re.compile(r"[/\\]\.(?:codex|cursor|claude)$")


class Project(NamedTuple):
    name: str | None
    repository: str | None = None
    worktree: str | None = None  # The checkout that the folder is in.


def last_part(path: str) -> str | None:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or None


class Checkout(NamedTuple):
    worktree: str
    repository: str


class Projects:
    """Git is asked once, when a session is first seen. The answer is kept in source.db, so a rebuild gives the same."""

    def __init__(self, source: sqlite3.Connection, index: Connection, stall_seconds: float) -> None:
        self._source = source
        self._index = index
        self._stall_seconds = stall_seconds
        self._last_format_1_version = catalog.last_format_1_version(source)
        self._new: list[tuple[int, str, str | None, str | None]] = []
        self._look = cache(self._look_on_disk)
        self._has_stalled = False

    def of(self, session: int, cwd: str | None) -> Project:
        if not cwd:
            return Project(None)
        noted = self._source.execute(SQL["session_place"], (session, cwd)).fetchone()
        if noted:
            return _project_at(cwd, Checkout(*noted) if noted[0] else None)
        # Format 1 noted a checkout by its folder alone, and nothing where there was none.
        is_old = (scalar(self._index, SQL["first_version"], (session,)) or 0) <= self._last_format_1_version
        exists, checkout = (False, None) if is_old else self._look(cwd)
        if not exists and (noted := self._source.execute(SQL["place"], (cwd,)).fetchone()):
            checkout = Checkout(*noted)
        self._new.append((session, cwd, *checkout) if checkout else (session, cwd, None, None))
        return _project_at(cwd, checkout)

    def save(self) -> None:
        if self._new:
            with transaction(self._source):
                self._source.executemany(SQL["note_session_place"], self._new)
                self._source.executemany(SQL["note_place"], [row[1:] for row in self._new if row[2]])

    def _look_on_disk(self, cwd: str) -> tuple[bool, Checkout | None]:
        """Whether the folder is there, and the checkout that it is in."""
        # A UNC path in a transcript must not make us contact that machine.
        if not self._has_stalled and os.path.isabs(cwd) and not cwd.startswith(("\\\\", "//")):
            try:
                return stalls.guarded(partial(_checkout_of, cwd), self._stall_seconds)
            except StalledError:
                self._has_stalled = True
        return False, None


def _project_at(cwd: str, place: Checkout | None) -> Project:
    if place and place.worktree != place.repository:
        return Project(last_part(place.repository.removesuffix(".git")), place.repository, place.worktree)
    if kept := _TOOLS_WORKTREE.match(cwd):
        return Project(kept[1] or kept[2], None, kept[0])
    if (usual := _USUAL_WORKTREE.match(cwd)) and not _TOOL_FOLDER.search(usual[1]):
        return Project(last_part(usual[1]), usual[1], usual[0])
    return Project(last_part(cwd), *(place or ()))


def _checkout_of(cwd: str) -> tuple[bool, Checkout | None]:
    if not os.path.isdir(cwd):
        return False, None
    for folder in (Path(cwd), *Path(cwd).parents):
        if os.path.exists(folder / ".git"):
            return True, Checkout(str(folder), str(_main_repository(folder)))
    return True, None


def _main_repository(checkout: Path) -> Path:
    try:
        link = (checkout / ".git").read_text("utf-8", "replace").removeprefix("gitdir:").strip()
    except OSError:  # A folder, so this is the main checkout.
        return checkout
    git_folder = Path(os.path.normpath(checkout / link))
    if git_folder.parent.name != "worktrees":  # A submodule is a project of its own.
        return checkout
    common = git_folder.parents[1]
    return common.parent if common.name in (".git", ".bare") else common
