"""Taking a backup. The folder holds the last whole backup until one rename makes it hold the next."""

import os
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from threadkeep.archive import times
from threadkeep.archive.acquire.discover import printable
from threadkeep.archive.care import erasing, healing, inventory, restoring
from threadkeep.archive.care.inventory import DECLARABLE, INVENTORY, RECEIPT, Inventory, entry_of, tier_name
from threadkeep.archive.errors import DamagedError, ThreadkeepError, UsageError
from threadkeep.archive.store import blobs, durable
from threadkeep.archive.store.files import create_private, make_folder, sync_folder, write_durably
from threadkeep.archive.store.lock import pipeline_lock
from threadkeep.archive.store.statements import statements
from threadkeep.schemas.care import BackupMade

SQL = statements(__file__)
_OURS = re.compile(rf"(?:{DECLARABLE}|{INVENTORY}|{RECEIPT})(?:\.[0-9a-f]+\.tmp|-wal|-shm|-journal)?")


def backup(root: Path, folder: Path, on_wait: Callable[[str], None] | None = None) -> BackupMade:
    """Copy what `folder` lacks. Raises, once all else is copied, if the archive has lost some bytes."""
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(root) or root.is_relative_to(folder):
        raise UsageError(f"A backup needs a folder apart from the archive, which is at {root}.")
    with durable.connect(root, "source") as source, pipeline_lock(root, on_wait):
        _check_destination(source, folder)
        healed = healing.heal(root, source)
        erasing.finish(root, source)
        made = _take(root, source, folder)
    if healed.lost:
        raise DamagedError(
            f"The backup was made, but the archive has lost part of {len(healed.lost)} files, such as "
            f"{healed.lost[0]}. Run `threadkeep doctor --repair`."
        )
    return made


def before_upgrade(root: Path, versions: dict[durable.Tier, int]) -> None:
    """The backup stays, so that the older Threadkeep can restore it."""
    folder = root / "backups" / "-".join(["before-upgrade", *(f"{tier}{n}" for tier, n in versions.items())])
    try:
        with closing(durable.open_database(root / "source.db")) as source:
            _take(root, source, folder)
        restoring.verify(folder, scratch=folder.parent)
    except (ThreadkeepError, OSError, sqlite3.Error) as error:
        raise ThreadkeepError(
            f"The archive was not upgraded, as the backup that comes first failed: {error}"
        ) from error


def _check_destination(source: sqlite3.Connection, folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise UsageError(f"{folder} is a file. A backup needs a folder.")
    names, links = restoring.contents(folder)
    if links:
        raise UsageError(f"{folder / links[0]} is a link, which a backup cannot hold. Choose another folder.")
    if INVENTORY in names:
        if not source.execute(SQL["is_ours"], (inventory.read(folder).snapshot,)).fetchone():
            raise UsageError(
                f"{folder} holds a backup of another archive, or of a later state of this one, and would lose it. "
                "Choose another folder, or bring that one back with `threadkeep restore`."
            )
    elif names and folder not in inventory.backup_folders(source):
        raise UsageError(f"{folder} holds other files. A backup needs a new or empty folder.")


def _take(root: Path, source: sqlite3.Connection, folder: Path) -> BackupMade:
    snapshot = os.urandom(8).hex()
    tiers = (folder / tier_name(snapshot, "source.db")).parent
    make_folder(tiers)
    source.execute(SQL["begin"], (snapshot, os.fsencode(folder), times.now()))
    for tier in durable.TIERS:
        _copy_database(root / f"{tier}.db", tiers / f"{tier}.db")
    if (root / "settings.toml").exists():
        write_durably(tiers / "settings.toml", [(root / "settings.toml").read_bytes()])
    sync_folder(tiers)
    files = {tier_name(snapshot, path.name): entry_of(path) for path in sorted(tiers.iterdir())}
    copied, damaged = list(files), []
    with closing(sqlite3.connect(tiers / "source.db")) as copy:
        for blob in blobs.all_blobs(copy):
            ours, theirs = blobs.blob_path(root, blob), blobs.blob_path(folder, blob)
            name = theirs.relative_to(folder).as_posix()
            # Both are read each time: a blob that rotted on either side must not replace, or pass for, a good one.
            same = ours.exists() and theirs.exists() and entry_of(ours) == entry_of(theirs)
            whole = blobs.is_sound(root, blob)
            if not same and ours.exists() and (whole or not theirs.exists()):
                write_durably(theirs, [ours.read_bytes()])
                copied.append(name)
            if not whole and not blobs.is_whole(folder, copy, blob):
                damaged.append(blob)
            if theirs.exists():
                files[name] = entry_of(theirs)
    taken = Inventory(inventory.FORMAT, snapshot, datetime.now(UTC), files, damaged)
    inventory.write(folder, taken)
    _remove_undeclared(folder, taken)
    return BackupMade(
        folder=printable(str(folder)), files=len(files), bytes=taken.bytes, copied_files=len(copied),
        copied_bytes=sum(files[name].size for name in copied),
    )  # fmt: skip


def _copy_database(path: Path, target: Path) -> None:
    """One consistent file, with no write-ahead log beside it."""
    create_private(target)
    with closing(durable.open_database(path)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        if faults := restoring.database_faults(copy):
            raise DamagedError(f"{path} is damaged ({faults[0]}), so the last backup was left as it is.")


def _remove_undeclared(folder: Path, taken: Inventory) -> None:
    """Only what a backup wrote: the user's own files are not ours to delete."""
    for name in restoring.contents(folder)[0]:
        if name not in taken.files and name != INVENTORY and _OURS.fullmatch(name):
            (folder / name).unlink()
    for inner in [*folder.glob("tiers-*"), *folder.glob("blobs/*")]:
        with suppress(OSError):  # It is not empty.
            inner.rmdir()
