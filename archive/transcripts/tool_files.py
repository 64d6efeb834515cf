"""Which archived files are a session's transcript, and where its tool would look for them on this machine."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .. import sources, times
from ..acquire import walker
from ..parse.heads import portable
from ..store.generations import Connection
from ..store.statements import statements
from .tool_layouts import LAYOUTS, Layout

SQL = statements(__file__)
# No separator, drive or control character, and not dots alone.
_PLAIN_NAME = re.compile(r"(?![. ]+$)[^/\\:\x00-\x1f]+")
_HOME_FOLDER = re.compile(r"(?:/(?:home|Users)/[^/]+|/root|[A-Za-z]:/Users/[^/]+)/(?P<below>.+)")


class Subject(NamedTuple):
    id: int
    origin: str
    native_id: str
    cwd: str | None
    started_at: int | None


class StoredFile(NamedTuple):
    version: int
    base: PurePosixPath  # The folder that it was in, at the level of its project's.
    inside: str  # Its path from there, as the tool wants it.


def subject(db: Connection, session: int) -> Subject:
    (row,) = db.execute(SQL["session"], {"session": session}).fetchall()
    return Subject(session, *row)


def subagents(db: Connection, session: int) -> list[Subject]:
    return [subject(db, child) for (child,) in db.execute(SQL["subagents"], {"session": session}).fetchall()]


def is_plain_path(path: str) -> bool:
    """Whether a relative path stays below the folder that it is joined to."""
    return all(map(_PLAIN_NAME.fullmatch, path.split("/")))


def matching(layout: Layout, pattern: str, version: int, path: str) -> StoredFile | None:
    """Split a recorded path, if its end matches the regex."""
    found = re.search(f"/({pattern})$", str(portable(path)))
    if found is None:
        return None
    base = PurePosixPath(found.string[: found.start() + 1])
    return StoredFile(version, base, layout.filed_under(found[1]) if layout.filed_under else found[1])


def _pattern_for(template: str, native_id: str) -> str:
    return template.replace("{id}", re.escape(native_id)).replace("{short}", re.escape(native_id[:8]))


def own_files(db: Connection, layout: Layout, session: Subject, *, is_subagent: bool = False) -> list[StoredFile]:
    """List every version of the session's transcripts. A file that sessions share is never among them."""
    template = (layout.subagent if is_subagent else None) or layout.transcript
    pattern = _pattern_for(template, session.native_id)
    rows = db.execute(SQL["files"], {"session": session.id}).fetchall()
    files = list(filter(None, (matching(layout, pattern, version, path) for version, path, _ in rows)))
    if files or is_subagent or not layout.usual_name:
        return files
    started = times.to_datetime(session.started_at or 0)
    name = layout.usual_name.format(id=session.native_id, time=f"{started:%Y-%m-%dT%H-%M-%S}")
    for version, _, source in rows:
        # A tool's transcript format has the tool's own name.
        if source == session.origin and not _holds_others(db, version, session):
            files += filter(None, [matching(layout, pattern, version, f"/{name}")])
    return files


def _holds_others(db: Connection, version: int, session: Subject) -> bool:
    return bool(db.execute(SQL["holds_others"], {"version": version, "session": session.id}).fetchall())


def is_excerpt(db: Connection, version: int) -> bool:
    """Whether only a part of the file was stored, since the rest holds settings or keys."""
    names = [name for (name,) in db.execute(SQL["source"], {"version": version}).fetchall()]
    return any(known.excerpt for name, known in sources.registry().items() if name in names)


def folders_of(origin: str) -> list[Path]:
    """List where a tool keeps its history on this machine."""
    formats = [known for known in sources.registry().values() if known.origin == origin]
    return list(dict.fromkeys(folder for known in formats for folder in walker.usual_folders(known.folders)))


def top_folders(origin: str) -> list[Path]:
    """List the folders in which the tool keeps its sessions here, first the one that it writes to."""
    if origin not in LAYOUTS:
        return []
    layout = LAYOUTS[origin]
    tops = [folder for folder in folders_of(origin) if folder.name == layout.top]
    return tops[::-1] if layout.last_top_wins else tops


def top_folder(origin: str) -> Path | None:
    """Return the folder to which the tool writes its sessions here. None if they cannot be put back."""
    return next(iter(top_folders(origin)), None)


def usual_folder_around(origin: str, path: PurePosixPath) -> Path | None:
    """Return the one of the tool's folders here that holds a recorded path. It looks at no file."""
    if ".." in path.parts:
        return None
    return next((folder for folder in folders_of(origin) if Path(path).is_relative_to(folder)), None)


def is_folder_here(folder: str) -> bool:
    # Looking at a network path would contact the machine that a transcript names.
    return not folder.startswith(("\\\\", "//")) and os.path.isabs(folder) and os.path.isdir(folder)


def folder_here(cwd: str | None) -> str | None:
    """Return the working folder; or, if it is not here, the one at the same place in this home folder."""
    if cwd is None or is_folder_here(cwd):
        return cwd
    in_home = _HOME_FOLDER.fullmatch(cwd.replace("\\", "/"))
    if in_home and is_plain_path(in_home["below"]):
        same_place = Path.home() / in_home["below"]
        if os.path.isdir(same_place):
            return os.path.realpath(same_place)
    return cwd


def project_name(layout: Layout, top: Path, cwd: str) -> str | None:
    """Name the folder in which the tool would look for the sessions of a working folder."""
    listed = layout.listed_project(top, cwd) if layout.listed_project else None
    return listed or (layout.project(cwd) if layout.project else None)


def find_here(origin: str, files: list[StoredFile]) -> list[Path]:
    """List the project folders, or the top folder, in which the tool has one of these files now."""
    layout = LAYOUTS[origin]
    top = top_folder(origin)
    if top is None:
        return []
    bases = _folders_in(top) if layout.project else top_folders(origin)
    if layout.project:
        bases += [Path(file.base) for file in files if usual_folder_around(origin, file.base)]
    names = {file.inside for file in files if is_plain_path(file.inside)}
    return [base for base in dict.fromkeys(bases) if any(holds(base / name) for name in names)]


def holds(path: Path) -> bool:
    """Whether the file is there. Codex compresses those that are idle."""
    return os.path.lexists(path) or os.path.lexists(f"{path}.zst")


def _folders_in(top: Path) -> list[Path]:
    try:
        return sorted(top.iterdir())
    except OSError:
        return []


class Whereabouts(NamedTuple):
    is_gone: bool | None  # None if that cannot be told.
    can_revive: bool
    cwd: str | None  # The folder from which the tool finds it.


def whereabouts(db: Connection, session: Subject) -> Whereabouts:
    """Tell whether the tool still has the session on this machine."""
    top = top_folder(session.origin)
    files = own_files(db, LAYOUTS[session.origin], session) if top else []
    if top is None or not files:
        return Whereabouts(_are_sources_gone(db, session), can_revive=False, cwd=session.cwd)
    layout = LAYOUTS[session.origin]
    bases = find_here(session.origin, files)
    cwd = folder_here(session.cwd)
    if bases and layout.project:  # It may have been revived for another folder.
        guesses = [guess for guess in (cwd, _working_folder()) if guess and is_folder_here(guess)]
        names = {base.name for base in bases}
        cwd = next((guess for guess in guesses if project_name(layout, top, guess) in names), session.cwd)
    return Whereabouts(is_gone=not bases, can_revive=True, cwd=cwd)


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted.
        return None


def _are_sources_gone(db: Connection, session: Subject) -> bool | None:
    """True if the tool has none of the files that held it. A database that is there may hold it or not."""
    side_files = {name for name, known in sources.registry().items() if known.side_file}
    for _, path, source in db.execute(SQL["files"], {"session": session.id}).fetchall():
        recorded = PurePosixPath(path.replace("\\", "/"))
        if source not in side_files and usual_folder_around(session.origin, recorded) and os.path.exists(path):
            return None
    return True
