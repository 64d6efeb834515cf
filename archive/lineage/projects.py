"""Which project a working folder belongs to. A git worktree folds into its repository."""

import json
import logging
import os
import re
import sqlite3
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import stalls
from ..errors import StalledError
from ..store import catalog
from ..store.durable_db import transaction
from ..store.generations import Connection, scalar
from ..store.statements import statements

logger = logging.getLogger(__name__)
SQL = statements(__file__)
# Where tools and people usually put worktrees: this still works when the folder is long gone.
_USUAL_WORKTREE = re.compile(
    r"(?P<repository>.+?)(?:[/\\](?:\.claude[/\\]|\.git[/\\])?\.?worktrees|(?:[.-]|__)worktrees)[/\\][^/\\]+"
)
# A tool's own folder of worktrees says the repository's name, but not where it is.
_TOOLS_WORKTREE = re.compile(
    r".*?[/\\](?:\.codex[/\\]worktrees[/\\][^/\\]+[/\\](?P<codex_name>[^/\\]+)"
    r"|(?:\.cursor[/\\]worktrees|\.claude-worktrees|conductor[/\\]workspaces)[/\\](?P<name>[^/\\]+)[/\\][^/\\]+)"
)
_TOOL_FOLDER = re.compile(r"[/\\]\.(?:codex|cursor|claude)$")


class Project(NamedTuple):
    name: str | None
    repository: str | None = None
    worktree: str | None = None  # The checkout that the folder is in.


class Checkout(NamedTuple):
    worktree: str
    repository: str


class _Folder(NamedTuple):
    """What the disk says of a working folder."""

    exists: bool
    checkout: Checkout | None = None


class Projects:
    """Finds each session's project.

    The disk is read once, when a session is first seen. The answer is kept in source.db, so a rebuild gives the same.
    """

    def __init__(self, source: sqlite3.Connection, index: Connection, stall_seconds: float) -> None:
        self._source = source
        self._index = index
        self._stall_seconds = stall_seconds
        self._last_format_1_version = catalog.last_format_1_version(source)
        self._unsaved: list[dict[str, Any]] = []
        self._folder_at = cache(self._look_on_disk)
        self._has_stalled = False

    def of(self, session: int, cwd: str | None) -> Project:
        if not cwd:
            return Project(None)
        key = {"session": session, "cwd": cwd}
        noted = self._source.execute(SQL["session_place"], key).fetchone()
        if noted:
            worktree, repository = noted
            return _project_at(cwd, Checkout(worktree, repository) if worktree else None)
        checkout = self._find_checkout(session, cwd)
        self._unsaved.append(key | (checkout._asdict() if checkout else dict.fromkeys(Checkout._fields)))
        return _project_at(cwd, checkout)

    def save(self) -> None:
        """Store what was found on disk in source.db."""
        if not self._unsaved:
            return
        with transaction(self._source):
            self._source.executemany(SQL["note_session_place"], self._unsaved)
            self._source.executemany(SQL["note_place"], [row for row in self._unsaved if row["worktree"]])

    def _find_checkout(self, session: int, cwd: str) -> Checkout | None:
        # Format 1 noted a checkout by its folder alone, and nothing where there was none.
        first_version = scalar(self._index, SQL["first_version"], {"session": session}) or 0
        if first_version > self._last_format_1_version:
            folder = self._folder_at(cwd)
            if folder.exists:
                return folder.checkout
        noted = self._source.execute(SQL["place"], {"cwd": cwd}).fetchone()
        return Checkout(*noted) if noted else None

    def _look_on_disk(self, cwd: str) -> _Folder:
        # A UNC path in a transcript must not make us contact that machine.
        is_local = os.path.isabs(cwd) and not cwd.startswith(("\\\\", "//"))
        if is_local and not self._has_stalled:
            try:
                return stalls.guarded(partial(_inspect_folder, cwd), self._stall_seconds)
            except StalledError:
                logger.info("%s does not answer, so this batch looks for no more checkouts", cwd)
                self._has_stalled = True
        return _Folder(exists=False)


def pass_to_subagents(db: Connection, settled: Iterable[int]) -> None:
    """Give each subagent its parent's project, among these sessions and at any depth below them."""
    changed = list(settled)
    while changed:
        rows = db.execute(SQL["pass_to_subagents"], {"changed": json.dumps(changed)})
        changed = [session for (session,) in rows]


def project_of_folder(folder: str) -> Project:
    """Return the project that a session would have, if it started in this folder now."""
    return _project_at(folder, _inspect_folder(folder).checkout)


def _last_part(path: str) -> str | None:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or None


def _project_at(cwd: str, checkout: Checkout | None) -> Project:
    if checkout and checkout.worktree != checkout.repository:
        name = _last_part(checkout.repository.removesuffix(".git"))
        return Project(name, checkout.repository, checkout.worktree)
    in_tool = _TOOLS_WORKTREE.match(cwd)
    if in_tool:
        return Project(in_tool["codex_name"] or in_tool["name"], worktree=in_tool.group())
    usual = _USUAL_WORKTREE.match(cwd)
    if usual and not _TOOL_FOLDER.search(usual["repository"]):
        return Project(_last_part(usual["repository"]), usual["repository"], usual.group())
    if checkout:
        return Project(_last_part(cwd), checkout.repository, checkout.worktree)
    return Project(_last_part(cwd))


def _inspect_folder(cwd: str) -> _Folder:
    if not os.path.isdir(cwd):
        return _Folder(exists=False)
    for folder in (Path(cwd), *Path(cwd).parents):
        if os.path.exists(folder / ".git"):
            return _Folder(exists=True, checkout=Checkout(str(folder), str(_main_repository(folder))))
    return _Folder(exists=True)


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
