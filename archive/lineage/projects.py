"""Which project a working folder belongs to. A git worktree folds into its repository."""

import os
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive.store.statements import statements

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


def project_of(source: sqlite3.Connection, cwd: str | None) -> Project:
    if not cwd:
        return Project(None)
    place = source.execute(SQL["place"], (cwd,)).fetchone()
    if place and place[0] != place[1]:
        return Project(last_part(place[1].removesuffix(".git")), place[1], place[0])
    if kept := _TOOLS_WORKTREE.match(cwd):
        return Project(kept[1] or kept[2], None, kept[0])
    if (usual := _USUAL_WORKTREE.match(cwd)) and not _TOOL_FOLDER.search(usual[1]):
        return Project(last_part(usual[1]), usual[1], usual[0])
    return Project(last_part(cwd), *(place or ()))


def observe(source: sqlite3.Connection, cwd: str) -> None:
    """Note in source.db what git says of the folder now, so that a rebuild gives the same answer later."""
    # A UNC path in a transcript must not make us contact that machine.
    if cwd.startswith(("\\\\", "//")) or source.execute(SQL["place"], (cwd,)).fetchone():
        return
    if os.path.isabs(cwd) and os.path.isdir(cwd):
        for folder in (Path(cwd), *Path(cwd).parents):
            if os.path.exists(folder / ".git"):
                source.execute(SQL["note_place"], (cwd, str(folder), str(_main_repository(folder))))
                return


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
