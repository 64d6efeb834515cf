"""The shared folder: publish this machine's part there, and take in those of the others."""

import logging
import sqlite3
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ...schemas.admin import Merged
from .. import stalls
from ..acquire.walker import printable
from ..config import load_settings
from ..erasure import cleanup
from ..errors import NotFoundError, StalledError, ThreadkeepError, UsageError
from ..merge import folders, markers, publishing, scratch
from ..merge.sides import Side
from ..pipeline import run
from ..pipeline.retry_policy import STORAGE_ERRORS
from ..store import durable_db, encryption, last_exchange, tombstones
from ..store.files import outside_archive
from ..store.lock import pipeline_lock
from ..texts import counted
from . import merge

logger = logging.getLogger(__name__)
LOOK_SECONDS = 20.0  # How often the watcher looks for news in the shared folder. That opens no file there.
EXCHANGE_SECONDS = 600.0  # How often it exchanges if there is none, to publish its own.


def exchange(root: Path, also_forget: bool = False, observer: run.Observer | None = None) -> Merged:
    """Take in the other machines' parts of `shared_folder`, and bring ours up to date."""
    try:
        result = _exchange(root, also_forget, observer)
    except UsageError:
        raise
    except (ThreadkeepError, *STORAGE_ERRORS) as error:
        last_exchange.note(root, [printable(str(error))])
        raise
    last_exchange.note(root, _needs_attention(result))
    return result


def _exchange(root: Path, also_forget: bool, observer: run.Observer | None) -> Merged:
    folder = _reachable_folder(root)
    encryption.key_in_use()
    durable_db.create(root)
    with durable_db.connect(root, "source") as source:
        own = publishing.own_part(source, folder)
        other_parts = _other_parts(source, folder)
    result = Merged()
    with scratch.folder(root) as copies, ExitStack() as stack:
        others = merge.open_parts(stack, other_parts, copies, result)
        if result.failed and not others and not (own and own.exists()):
            # With the wrong key, we would publish a part that the other machines cannot read.
            raise ThreadkeepError(result.failed[0])
        taken_whole = merge.take_in(root, others, also_forget, result, observer)
        published = _publish(root, folder, observer)
        outdated = _outdated_former_parts(root, folder, others, taken_whole, result)
    if outdated:
        published = _publish(root, folder, observer, replacing=outdated)
    result.published_to = printable(str(published.part))
    result.published_bytes = published.bytes
    return result


def _outdated_former_parts(
    root: Path, folder: Path, others: list[Side], taken_whole: list[Side], result: Merged
) -> list[Path]:
    """Find the parts that we left, that may hold something which we forgot, and that hold nothing which we lack.

    No other machine would ever take it out of them. A part that must stay is noted in `result`.
    """
    with durable_db.connect(root, "source") as source:
        former_parts = publishing.former_parts(source, folder)
    forgotten_here = set(tombstones.sessions(root))
    outdated = []
    for side in others:
        part = Path(side.name)
        if part not in former_parts:
            continue
        forgotten_there = set(markers.read(side.source, side.user).forgotten_at)
        if forgotten_here <= forgotten_there:
            continue
        if side in taken_whole and forgotten_there <= forgotten_here:
            outdated.append(part)
        else:
            result.notes.append(
                f"This archive's old part, {printable(side.name)}, may hold sessions that you forgot. "
                "It stays, because it also holds something that was not merged. Delete it if you do not need that."
            )
    return outdated


def _other_parts(source: sqlite3.Connection, folder: Path) -> list[Path]:
    own = publishing.own_part(source, folder)
    return [part for part in folders.parts_in(folder) if part != own]


def _reachable_folder(root: Path) -> Path:
    settings = load_settings(root)
    if settings.shared_folder is None:
        raise UsageError(
            "No shared folder is set. Name an archive or a backup to merge, "
            "or set one with `threadkeep setup --shared-folder DIR`."
        )
    name = printable(str(settings.shared_folder))
    try:
        folder = stalls.guarded(partial(outside_archive, root, settings.shared_folder), settings.stall_seconds)
        is_there = stalls.guarded(folder.is_dir, settings.stall_seconds)
    except StalledError as error:
        raise StalledError(f"The shared folder {name} cannot be read. {error}") from None
    if not is_there:
        raise NotFoundError(f"The shared folder {name} is not there. Make it, or see that its drive is mounted.")
    return folder


def _publish(
    root: Path, folder: Path, observer: run.Observer | None, replacing: Sequence[Path] = ()
) -> publishing.Published:
    with durable_db.connect(root, "source") as source:
        is_forgetting = cleanup.pending(root, source) is not None
    if is_forgetting:  # A `forget` was interrupted, and what it left must not be published.
        with run.begin(root, "merge", None, observer) as current:
            current.run()
    with pipeline_lock(root, observer.note if observer else None), durable_db.connect(root, "source") as source:
        return publishing.publish(root, source, folder, replacing)


def after_forget(root: Path, observer: run.Observer | None) -> None:
    """Take what was just forgotten out of our part. If that cannot be done now, the next exchange does it."""
    scratch.remove_leftovers(root)
    with durable_db.connect(root, "source") as source:
        if load_settings(root).shared_folder is None or not publishing.has_published(source):
            return
    try:
        folder = _reachable_folder(root)
        published = _publish(root, folder, observer)
        with durable_db.connect(root, "source") as source:
            former_parts = publishing.former_parts(source, folder)
        notes = exchange(root, observer=observer).notes if former_parts else []
    except (ThreadkeepError, *STORAGE_ERRORS) as error:
        if observer:
            observer.note(f"The shared folder still holds it, until the next `threadkeep merge`. {error}")
        return
    if observer is None:
        return
    for note in notes:
        observer.note(note)
    if folders.parts_in(folder) != [published.part]:
        observer.note(
            "Your other machines keep any copy that they have, also in their parts of the shared folder, "
            "until you run `threadkeep merge --yes` on each."
        )


def summary(result: Merged) -> str:
    """Say in one line what an exchange did. It has no text of any session."""
    return " ".join([_figures(result), *_needs_attention(result)])


def _figures(result: Merged) -> str:
    return (
        f"From {counted(len(result.merged), 'other machine')}: {counted(result.new_sessions, 'new session')}, "
        f"{counted(result.edits, 'edit')}. Published {counted(result.published_bytes, 'byte')}."
    )


def _needs_attention(result: Merged) -> list[str]:
    lines = [*result.failed, *result.notes]
    if result.not_arrived:
        lines.append(
            f"Not yet whole in the shared folder: {counted(len(result.not_arrived), 'file')}. If that lasts, "
            "delete the other machine's part there, and run `threadkeep merge` on that machine."
        )
    if result.awaiting_yes:
        sessions = counted(len(result.awaiting_yes), "session")
        lines.append(f"Forgotten on another machine and still here: {sessions}. See `threadkeep merge`.")
    return lines


class Schedule:
    """The watcher's exchanges: soon after another machine has published, and otherwise now and then."""

    def __init__(self, root: Path, observer: run.Observer | None) -> None:
        self._root = root
        self._observer = observer
        self._look_due = 0.0
        self._exchange_due = 0.0
        self._seen: set[tuple[Path, int]] = set()
        self._last_said: list[str] = []

    def exchange_if_due(self) -> None:
        now = time.monotonic()
        if now < self._look_due:
            return
        self._look_due = now + LOOK_SECONDS
        settings = load_settings(self._root)
        if settings.shared_folder is None:
            return
        pause = LOOK_SECONDS
        seen = self._seen
        try:
            seen = stalls.guarded(partial(_files_of_others, self._root, settings.shared_folder), settings.stall_seconds)
        except StalledError:  # Each look at a drive that hangs holds up the archiving.
            pause = EXCHANGE_SECONDS
        except (ThreadkeepError, *STORAGE_ERRORS) as error:  # If it lasts, the next exchange reports it.
            logger.debug("Could not list the shared folder: %s", error)
        if seen != self._seen or now >= self._exchange_due:
            self._seen = seen
            self._say(_exchange_quietly(self._root))
            self._exchange_due = time.monotonic() + EXCHANGE_SECONDS
        self._look_due = time.monotonic() + pause

    def _say(self, lines: list[str]) -> None:
        for line in lines:
            if self._observer and line not in self._last_said:
                self._observer.note(line)
        self._last_said = lines


def _files_of_others(root: Path, shared_folder: Path) -> set[tuple[Path, int]]:
    """List the files of the other machines' parts, each with its size, which grows while it is being copied."""
    with durable_db.connect(root, "source") as source:
        others = _other_parts(source, shared_folder.expanduser())
    return {(path, path.stat().st_size) for part in others for path in part.glob("*.age")}


def _exchange_quietly(root: Path) -> list[str]:
    """Exchange, and return what is worth saying. A shared folder that is away must not stop the archiving."""
    try:
        result = exchange(root)
    except (ThreadkeepError, *STORAGE_ERRORS) as error:
        return [f"The shared folder is left for later. {error}"]
    news = [_figures(result)] if result.new_sessions or result.edits else []
    return news + _needs_attention(result)
