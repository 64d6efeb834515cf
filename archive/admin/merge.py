"""`merge`: take in another archive, its backup, or other machines' parts of a shared folder."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ...schemas.admin import ForgottenElsewhere, Merged, SessionName
from ..acquire.exclusions import Exclusions
from ..acquire.walker import printable
from ..annotations import former_ids
from ..annotations.purge import purge_database
from ..errors import NotFoundError, ThreadkeepError, UsageError
from ..ids import public
from ..merge import files, folders, markers, parts, scratch, sides, user_rows
from ..merge.screens import Screens
from ..merge.sides import Side
from ..pipeline import run
from ..repair import strays
from ..store import catalog, durable_db, generations, tombstones
from ..store.generations import Connection
from ..store.lock import pipeline_lock
from ..store.statements import statements
from . import forget

SQL = statements(__file__)


def merge(root: Path, folder: Path, also_forget: bool, observer: run.Observer | None = None) -> Merged:
    """Merge whatever `folder` holds. With `also_forget`, our copies of the sessions that it forgot are removed."""
    folder = folder.expanduser().resolve()
    name = printable(str(folder))
    if not folder.is_dir():
        raise NotFoundError(f"There is no folder {name}.")
    os.listdir(folder)  # A folder that cannot be read must not pass for one with nothing to merge.
    if root.exists() and folder.samefile(root):
        raise UsageError(f"{name} is this archive itself. Name another archive, or a backup.")
    if not folders.is_for_merge(root, folder):
        raise UsageError(
            f"{name} is not an archive, a backup or a shared folder. "
            "For transcripts and exports, use `threadkeep sync`."
        )
    result = Merged()
    with scratch.folder(root) as copies, ExitStack() as stack:
        if folders.is_backup(folder):
            others = [stack.enter_context(sides.of_backup(folder, copies))]
        elif folders.is_archive(folder):
            others = [stack.enter_context(sides.of_archive(folder, copies))]
        else:
            others = open_parts(stack, folders.parts_in(folder), copies, result)
            if result.failed and not others:
                raise ThreadkeepError(result.failed[0])
        take_in(root, others, also_forget, result, observer)
    if strays.set_aside(folder):
        result.notes.append(f"{name} also has bytes that no file accounts for, in {strays.FOLDER}/. Sync that folder.")
    return result


def open_parts(stack: ExitStack, paths: Sequence[Path], copies: Path, result: Merged) -> list[Side]:
    """Open the parts that can be read. One that cannot is noted in `result`, and does not hold up the others."""
    opened = []
    for part in paths:
        try:
            published = parts.read_catalog(part)
            if published:
                opened.append(stack.enter_context(parts.as_side(part, published, copies / part.name)))
            else:
                result.not_arrived.append(printable(str(part)))
        except ThreadkeepError as error:
            result.failed.append(printable(str(error)))
    return opened


def take_in(
    root: Path, others: list[Side], also_forget: bool, result: Merged, observer: run.Observer | None
) -> list[Side]:
    """Merge these sides and index what they bring, and add up what was done in `result`.

    Returns the sides of which no file was left behind.
    """
    if not others:
        return []
    taken_whole = []
    result.merged = [printable(side.name) for side in others]
    their_markers = [markers.read(side.source, side.user) for side in others]
    with run.begin(root, "merge", None, observer) as current:
        current.run()  # Only a whole index shows what a marker would remove.
        with (
            durable_db.connect(root, "source") as source,
            durable_db.connect(root, "user") as user,
            generations.reading(current.context.generation) as index,
        ):
            ours = markers.read(source, user)
            joined = markers.union(ours, their_markers)
            waiting = markers.held(joined, ours, source, user, index)
            result.forgotten = markers.adopt(root, source, index, joined, ours, waiting)
            settings = current.context.settings
            for side, theirs in zip(others, their_markers, strict=True):
                screens = Screens(joined, theirs, source, index, settings.max_record_bytes)
                files.bring_in_places(source, side, set(joined.forgotten_at))
                brought = files.bring_in(root, source, side, screens, Exclusions(settings.exclude))
                _add_files(result, side, brought)
                if not (brought.excluded or brought.unreadable):
                    taken_whole.append(side)
                former_ids.follow_in(index, side.user)
                purge_database(side.user, joined.forgotten_at)
                changes = user_rows.merge(user, side.user)
                result.edits += changes.rows
                result.conflicts += changes.conflicts
            result.awaiting_yes = [_describe(index, item) for item in waiting]
    if result.files or result.forgotten:
        _index(root, result, observer)
    if also_forget and waiting:
        # This comes last, so that `forget` knows of the forks that came with this merge.
        _forget_too(root, their_markers, waiting, observer)
        result.forgotten += len(waiting)
        result.awaiting_yes = []
    return taken_whole


def _add_files(result: Merged, side: Side, brought: files.Brought) -> None:
    result.files += len(brought.files)
    result.bytes += brought.bytes
    unreadable = list(dict.fromkeys(brought.unreadable))
    if not side.is_shared:
        result.failed += [f"Part of {path} is missing or corrupt in {printable(side.name)}." for path in unreadable]
        return
    result.not_arrived += unreadable
    for key in brought.clashes[:1]:
        result.notes.append(
            f"Another machine is also called {key.host}, and has another {key}. Both are kept. "
            "To tell the machines apart, set `host` in the settings.toml of one."
        )


def _index(root: Path, result: Merged, observer: run.Observer | None) -> None:
    before = _session_ids(root)
    with run.begin(root, "merge", None, observer) as current:
        current.run()
        tally = current.figures()
    result.new_sessions = len(_session_ids(root) - before)
    result.updated_sessions = tally.updated
    result.failed += [f"{failure.path}: {failure.error}" for failure in tally.failed]


def _session_ids(root: Path) -> set[int]:
    with generations.reading(generations.current(root)) as index:
        return {session for (session,) in index.execute(SQL["sessions"])}


def _describe(index: Connection, item: markers.Held) -> ForgottenElsewhere:
    named = []
    for session in sorted(item.sessions, key=lambda session: (session != item.forgotten, session)):
        for native_id, title, messages in index.execute(SQL["describe"], {"session": session}):
            named.append(SessionName(session_id=public(session), native_id=native_id, title=title, messages=messages))
    return ForgottenElsewhere(session_id=public(item.forgotten), sessions=named)


def _forget_too(
    root: Path, their_markers: list[markers.Markers], waiting: list[markers.Held], observer: run.Observer | None
) -> None:
    """Forget our copies as `forget` does, which also finds what only we have, and then take over their markers."""
    for item in waiting:
        if item.forgotten in _session_ids(root):
            forget.forget(root, public(item.forgotten), dry_run=False, observer=observer)
    with pipeline_lock(root, observer.note if observer else None), durable_db.connect(root, "source") as source:
        _adopt_all(root, source, their_markers)
    with run.begin(root, "merge", None, observer) as current:
        current.run()


def _adopt_all(root: Path, source: sqlite3.Connection, their_markers: list[markers.Markers]) -> None:
    generation = generations.current(root)
    with durable_db.connect(root, "user") as user, generations.reading(generation) as index:
        ours = markers.read(source, user)
        joined = markers.union(ours, their_markers)
        if any(item.forgotten in ours.forgotten_at for item in markers.held(joined, ours, source, user, index)):
            # A pass looks for the rows and bytes of newly forgotten sessions only, and these are more of an old one's.
            generations.mark_corrupt(generation)
            catalog.note(source, tombstones.ERASURE_PROGRESS, "")
        markers.adopt(root, source, index, joined, ours, [])
