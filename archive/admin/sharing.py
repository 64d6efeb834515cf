"""The shared folder: publish this machine's part there, and take in those of the others."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...schemas.admin import Merged
from .. import stalls, times
from ..acquire.walker import printable
from ..config import load_settings
from ..erasure import cleanup
from ..errors import NotFoundError, StalledError, ThreadkeepError, UsageError
from ..merge import folders, publishing
from ..pipeline import run
from ..pipeline.retry_policy import STORAGE_ERRORS
from ..store import durable_db, encryption
from ..store.files import outside_archive, write_durably
from ..store.lock import pipeline_lock
from ..texts import counted
from . import merge

if TYPE_CHECKING:
    from ...schemas.tallies import Tally

WATCHER_SECONDS = 600.0  # The least time between two of the watcher's exchanges.
_OUTCOME = "pipeline.exchange"  # A file that says how the last exchange ended.
_STALE_DAYS = 2


def exchange(root: Path, also_forget: bool = False, observer: run.Observer | None = None) -> Merged:
    """Take in the other machines' parts of `shared_folder`, and bring ours up to date."""
    try:
        result = _exchange(root, also_forget, observer)
    except UsageError:
        raise
    except (ThreadkeepError, *STORAGE_ERRORS) as error:
        _note_outcome(root, [printable(str(error))])
        raise
    _note_outcome(root, _needs_attention(result))
    return result


def _exchange(root: Path, also_forget: bool, observer: run.Observer | None) -> Merged:
    folder = _reachable_folder(root)
    encryption.key_in_use()
    durable_db.create(root)
    with durable_db.connect(root, "source") as source:
        own = publishing.own_part(source, folder)
    result = Merged()
    with ExitStack() as stack:
        others = merge.open_parts(stack, [part for part in folders.parts_in(folder) if part != own], result)
        if result.failed and not others and not (own and own.exists()):
            # With the wrong key, we would publish a part that the other machines cannot read.
            raise ThreadkeepError(result.failed[0])
        merge.take_in(root, others, also_forget, result, observer)
    published = _publish(root, folder, observer)
    result.published_to = printable(str(published.part))
    result.published_bytes = published.bytes
    return result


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


def _publish(root: Path, folder: Path, observer: run.Observer | None) -> publishing.Published:
    with durable_db.connect(root, "source") as source:
        is_forgetting = cleanup.pending(root, source) is not None
    if is_forgetting:  # A `forget` was interrupted, and what it left must not be published.
        with run.begin(root, "merge", None, observer) as current:
            current.run()
    with pipeline_lock(root, observer.note if observer else None), durable_db.connect(root, "source") as source:
        return publishing.publish(root, source, folder)


def after_forget(root: Path, observer: run.Observer | None) -> None:
    """Take what was just forgotten out of our part. If that cannot be done now, the next exchange does it."""
    with durable_db.connect(root, "source") as source:
        if load_settings(root).shared_folder is None or not publishing.has_published(source):
            return
    try:
        _publish(root, _reachable_folder(root), observer)
    except (ThreadkeepError, *STORAGE_ERRORS) as error:
        if observer:
            observer.note(f"The shared folder still holds it, until the next `threadkeep merge`. {error}")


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


def _note_outcome(root: Path, warnings: list[str]) -> None:
    """Leave word for `doctor`, as nobody watches an exchange that runs in the background."""
    with suppress(OSError):
        write_durably(root / _OUTCOME, [json.dumps({"at": times.now(), "warnings": warnings}).encode()])


def checkup(root: Path) -> tuple[str, str]:
    """Return the state of the last exchange, which is ok or warning, and the words for it."""
    try:
        outcome = json.loads((root / _OUTCOME).read_bytes())
    except (FileNotFoundError, ValueError):
        return "warning", "Nothing was exchanged yet. Run `threadkeep merge`."
    at = times.EPOCH + outcome["at"] * times.MICROSECOND
    warnings = outcome["warnings"]
    if ((times.now() - outcome["at"]) * times.MICROSECOND).days >= _STALE_DAYS:
        warnings.append("Run `threadkeep merge` to catch up.")
    return "warning" if warnings else "ok", " ".join([f"The last exchange was on {at:%Y-%m-%d}.", *warnings])


def now_and_then(
    root: Path, on_pass: "Callable[[Tally], None] | None", observer: run.Observer | None
) -> "Callable[[Tally], None]":
    """Make a function for the watcher to call after each pass, which exchanges when that is due."""
    due = 0.0
    last_said: list[str] = []

    def after_pass(tally: "Tally") -> None:
        nonlocal due, last_said
        if on_pass:
            on_pass(tally)
        if time.monotonic() < due or load_settings(root).shared_folder is None:
            return
        said = _exchange_quietly(root)
        due = time.monotonic() + WATCHER_SECONDS
        for line in said:
            if observer and line not in last_said:
                observer.note(line)
        last_said = said

    return after_pass


def _exchange_quietly(root: Path) -> list[str]:
    """Exchange, and return what is worth saying. A shared folder that is away must not stop the archiving."""
    try:
        result = exchange(root)
    except (ThreadkeepError, *STORAGE_ERRORS) as error:
        return [f"The shared folder is left for later. {error}"]
    news = [_figures(result)] if result.new_sessions or result.edits else []
    return news + _needs_attention(result)
