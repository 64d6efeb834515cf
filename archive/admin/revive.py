"""Putting a session's files back where its tool looks for them. No file is ever written over."""

import logging
import os
from pathlib import Path
from unicodedata import normalize

from ...schemas.setup import Revived
from ..acquire.containers import plain_blocks
from ..analytics import answers
from ..errors import NotFoundError, ThreadkeepError, UsageError
from ..ids import SHORT_ID_LENGTH, public
from ..store import durable_db
from ..store.files import create_durably
from ..store.lookup import find_session
from ..transcripts import tool_files
from ..transcripts.tool_files import Subject
from ..transcripts.tool_layouts import LAYOUTS
from . import revive_plan
from .index_access import open_index
from .revive_plan import Plan, PlannedFile, Store

logger = logging.getLogger(__name__)


def revive(root: Path, session: str, cwd: Path | None = None, dry_run: bool = False) -> Revived:
    """Write the files that are missing. If the session cannot come back whole, nothing is written."""
    named_folder = None if cwd is None else _existing_folder(cwd)
    with open_index(root) as db, durable_db.connect(root, "source") as source:
        named = find_session(db, session)
        store = Store(root, source)
        try:
            subject = tool_files.subject(db, answers.resumable(db, named))
            if subject.origin not in LAYOUTS:
                raise NotFoundError(f"Threadkeep cannot put a session of {subject.origin} back into its tool.")
            top = tool_files.top_folder(subject.origin)
            if top is None:
                raise NotFoundError(f"The folder in which {subject.origin} keeps its sessions was not found here.")
            plan = revive_plan.plan(db, store, LAYOUTS[subject.origin], subject)
        except NotFoundError as reason:
            handoff = f"threadkeep handoff {public(named)[:SHORT_ID_LENGTH]}"
            raise NotFoundError(f"{reason} `{handoff}` writes a brief from which any agent can go on.") from None
        folder = named_folder or tool_files.folder_here(subject.cwd)
        base, boundary = _destination(subject, top, plan, folder, is_named=named_folder is not None)
        notes = list(plan.notes)
        missing = [file for file in plan.files if _is_missing(store, file, base / file.inside, boundary, notes)]
        command = answers.resume_command(subject.origin, subject.native_id, folder)
        if not dry_run:
            # The transcript comes last, so that the tool never lists a session that lacks its other files.
            for file in reversed(missing):
                create_durably(base / file.inside, store.read(file.version))
            logger.info("Revived session %s: wrote %d files", public(subject.id), len(missing))
    if folder and not tool_files.is_folder_here(folder):
        notes.append(f"The session's folder, {folder}, is not on this machine. Name the project's with --cwd.")
    advice = LAYOUTS[subject.origin].note
    if advice:
        notes.append(advice)
    return Revived(
        session_id=public(subject.id),
        origin=subject.origin,
        paths=[str(base / file.inside) for file in plan.files],
        written=[str(base / file.inside) for file in missing],
        command=command,
        notes=notes,
    )


def _existing_folder(cwd: Path) -> str:
    """Return the folder as a tool that was started in it would see it."""
    folder = os.path.realpath(cwd.expanduser())
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder.")
    return normalize("NFC", folder)


def _destination(subject: Subject, top: Path, plan: Plan, folder: str | None, *, is_named: bool) -> tuple[Path, Path]:
    """Return the folder that the files' paths start from, and the tool's folder, which none may leave."""
    layout = LAYOUTS[subject.origin]
    recorded = plan.recorded_base
    if layout.project is None:
        # A tool may have several such folders, as for each editor that it is installed in.
        own_top = Path(recorded) if Path(recorded) in tool_files.top_folders(subject.origin) else top
        return own_top, own_top
    has_moved = is_named or folder != subject.cwd
    name = layout.listed_project(top, folder) if layout.listed_project and folder else None
    if name is None and not has_moved:
        usual = tool_files.usual_folder_around(subject.origin, recorded)
        if usual:
            return Path(recorded), usual
        # The tool names the folder after where it was started, which the transcript need not say.
        if recorded.parent.name == layout.top and tool_files.is_plain_path(recorded.name):
            name = recorded.name
    if name is None and folder:
        name = layout.project(folder)
    if name is None or "/" in name or not tool_files.is_plain_path(name):
        raise UsageError("The archive does not tell which project the session belongs to. Name its folder with --cwd.")
    return top / name, top


def _is_missing(store: Store, file: PlannedFile, path: Path, boundary: Path, notes: list[str]) -> bool:
    """Tell whether the file has to be written. Raises if something is in the way of the session."""
    if not tool_files.holds(path):
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(boundary)):
            raise ThreadkeepError(f"A link leads {path} out of {boundary}, so nothing was written.")
        return True
    present = path if os.path.lexists(path) else Path(f"{path}.zst")
    if present.is_file():
        blocks = plain_blocks(lambda: present.open("rb"), present.stat().st_size)
        if store.is_start_of(file.version, blocks):  # It is the same, or the session has gone on since.
            return False
    if file.is_essential:
        raise ThreadkeepError(
            f"{present} differs from the archive's copy, so nothing was written. "
            "To have the archive's, move that file away and revive the session again."
        )
    notes.append(f"{present} differs from the archive's copy, and stays as it is.")
    return False
