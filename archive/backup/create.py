"""Taking a backup. The folder holds the last whole backup until one rename makes it hold the next."""

import os
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from ...schemas.admin import BackupMade
from .. import times
from ..acquire.walker import printable
from ..annotations.purge import purge_database
from ..erasure import cleanup
from ..errors import DamagedError, ThreadkeepError, UsageError
from ..repair import backup_manifest, recovery, strays, upgrade_backups
from ..repair import blobs as blob_repair
from ..repair.backup_manifest import DECLARABLE, INVENTORY, RECEIPT, Earlier, Entry, Inventory, entry_of, tier_name
from ..store import blobs, durable_db, generations, tombstones
from ..store.files import create_private, make_folder, sync_folder, write_durably
from ..store.lock import pipeline_lock
from ..store.statements import statements
from . import destination, restore

SQL = statements(__file__)
EARLIER_SNAPSHOTS = 7
_OURS = re.compile(rf"(?:{DECLARABLE}|{INVENTORY}|{RECEIPT})(?:\.[0-9a-f]+\.tmp|-wal|-shm|-journal)?")


def backup(root: Path, folder: Path, note: Callable[[str], None] | None = None, force: bool = False) -> BackupMade:
    """Copy what `folder` lacks. Raises, once all else is copied, if the archive has lost some bytes."""
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(root) or root.is_relative_to(folder):
        raise UsageError(f"A backup needs a folder apart from the archive, which is at {root}.")
    with durable_db.connect(root, "source") as source, pipeline_lock(root, note):
        recovery.reconcile(root, source)
        last = destination.last_backup(source, folder, force=force)
        lost_rows = destination.rows_lost(root, folder, last) if last else 0
        if last and lost_rows and not force and not destination.may_descend(root, folder, last):
            raise UsageError(
                f"The backup holds notes, tags or prices that this archive's user.db lacks ({lost_rows:,}). To have "
                f"them back, copy {folder / tier_name(last.snapshot, 'user.db')} over {root / 'user.db'}. "
                "To back up without them, add --force: the backup then keeps its own as an earlier snapshot."
            )
        healed = blob_repair.heal(root, source)
        took_back = last is not None and blob_repair.take_back(root, source, folder)
        index = generations.pointed_at(root, "current")
        if took_back and index:
            generations.mark_corrupt(index)  # It was built without those bytes.
        cleanup.finish(root, source)
        set_aside = strays.sweep(root, source)
        made = _take(root, source, folder, last, pin_last=bool(lost_rows))
    if set_aside and note:
        note(f"Bytes that no stored file accounts for were backed up too. Sync {root / strays.FOLDER} to read them.")
    if last and lost_rows and note:
        kept = f"{folder}{os.sep}tiers-*"
        note(f"The last backup held notes, tags or prices that this archive lacks. Its user.db is kept in {kept}.")
    if healed.lost:
        raise DamagedError(
            f"The backup was made, but the archive has lost part of {len(healed.lost)} files, such as "
            f"{healed.lost[0]}. Run `threadkeep doctor --repair`."
        )
    return made


def before_upgrade(root: Path, versions: dict[durable_db.Tier, int]) -> None:
    """Take a verified backup inside the archive, which the older Threadkeep can restore."""
    folder = upgrade_backups.folder_for(root, versions.items())
    try:
        with closing(durable_db.open_database(root / "source.db")) as source:
            _take(root, source, folder, None, pin_last=False)
        restore.verify(folder, scratch=folder.parent)
    except (ThreadkeepError, OSError, sqlite3.Error) as error:
        raise ThreadkeepError(
            f"The archive was not upgraded, as the backup that comes first failed: {error}"
        ) from error


def _take(
    root: Path, source: sqlite3.Connection, folder: Path, last: Inventory | None, *, pin_last: bool
) -> BackupMade:
    snapshot = os.urandom(8).hex()
    tiers = (folder / tier_name(snapshot, "source.db")).parent
    make_folder(tiers)
    source.execute(SQL["begin"], {"snapshot": snapshot, "folder": os.fsencode(folder), "now": times.now()})
    with closing(durable_db.open_database(root / "user.db")) as user:
        if durable_db.version(user) > 1:
            user.execute(SQL["note_in_user_db"], {"snapshot": snapshot})
    for tier in durable_db.TIERS:
        _copy_database(root / f"{tier}.db", tiers / f"{tier}.db")
    if (root / "settings.toml").exists():
        write_durably(tiers / "settings.toml", [(root / "settings.toml").read_bytes()])
    sync_folder(tiers)
    files = {tier_name(snapshot, path.name): entry_of(path) for path in sorted(tiers.iterdir())}
    copied = list(files)
    copied_blobs, damaged = _copy_blobs(root, folder, tiers / "source.db", files)
    copied += copied_blobs
    copied += _copy_set_aside(root, folder, files)
    earlier = _keep_earlier(root, folder, last, pin_last, files) if last else []
    taken = Inventory(backup_manifest.FORMAT, snapshot, datetime.now(UTC), files, damaged, earlier)
    backup_manifest.write(folder, taken)
    if durable_db.version(source) > 1:
        source.execute(SQL["finish"], {"snapshot": snapshot})
    _remove_undeclared(folder, taken)
    return BackupMade(
        folder=printable(str(folder)),
        files=len(files),
        bytes=taken.bytes,
        copied_files=len(copied),
        copied_bytes=sum(files[name].size for name in copied),
    )


def _copy_blobs(root: Path, folder: Path, catalog: Path, files: dict[str, Entry]) -> tuple[list[str], list[str]]:
    """Declare the catalog's blobs in `files`. Returns the names that were copied, and the blobs that are lost."""
    copied = []
    damaged = []
    with closing(sqlite3.connect(catalog)) as db:
        for blob in blobs.all_blobs(db):
            ours = blobs.blob_path(root, blob)
            theirs = blobs.blob_path(folder, blob)
            name = theirs.relative_to(folder).as_posix()
            # Both are read each time: a blob that rotted on either side must not replace, or pass for, a good one.
            same = ours.exists() and theirs.exists() and entry_of(ours) == entry_of(theirs)
            whole = blobs.is_sound(root, blob)
            if not same and ours.exists() and (whole or not theirs.exists()):
                write_durably(theirs, [ours.read_bytes()])
                copied.append(name)
            if not whole and not blobs.is_whole(folder, db, blob):
                damaged.append(blob)
            if theirs.exists():
                files[name] = entry_of(theirs)
    return copied, damaged


def _copy_set_aside(root: Path, folder: Path, files: dict[str, Entry]) -> list[str]:
    """Declare the set-aside files in `files`, and return the names that were copied."""
    copied = []
    for ours in strays.set_aside(root):
        name = ours.relative_to(root).as_posix()
        if not re.fullmatch(DECLARABLE, name):
            continue
        theirs = folder / name
        files[name] = entry_of(ours)
        if not theirs.exists() or entry_of(theirs) != files[name]:
            write_durably(theirs, [ours.read_bytes()])
            copied.append(name)
    return copied


def _keep_earlier(root: Path, folder: Path, last: Inventory, pin_last: bool, files: dict[str, Entry]) -> list[Earlier]:
    """Choose the earlier snapshots that stay, and declare their files in `files`."""
    forgotten = set(tombstones.sessions(root))
    kept = []
    for number, earlier in enumerate([Earlier(last.snapshot, last.taken_at, pin_last), *last.earlier]):
        names = [name for name in last.files if name.startswith(tier_name(earlier.snapshot, ""))]
        sound = [name for name in names if (folder / name).is_file() and entry_of(folder / name) == last.files[name]]
        if tier_name(earlier.snapshot, "user.db") not in sound or not (earlier.pinned or number < EARLIER_SNAPSHOTS):
            continue
        with closing(backup_manifest.open_tier(folder, earlier.snapshot, "user")) as user:
            is_current = forgotten <= {session for (session,) in user.execute(SQL["forgotten"])}
        if is_current:
            files.update({name: last.files[name] for name in sound})
        else:
            earlier = _without_forgotten(folder, earlier, forgotten, files)
        kept.append(earlier)
    return kept


def _without_forgotten(folder: Path, earlier: Earlier, forgotten: set[int], files: dict[str, Entry]) -> Earlier:
    """Make a purged copy of the snapshot's user.db. Its source.db names the forgotten files, so that is not kept."""
    copy = Earlier(os.urandom(8).hex(), earlier.taken_at, earlier.pinned)
    name = tier_name(copy.snapshot, "user.db")
    write_durably(folder / name, [(folder / tier_name(earlier.snapshot, "user.db")).read_bytes()])
    with closing(durable_db.open_database(folder / name)) as user:
        tombstones.mark_in(user, forgotten)
        purge_database(user, forgotten)
    files[name] = entry_of(folder / name)
    return copy


def _copy_database(path: Path, target: Path) -> None:
    """Copy a live database to one consistent file, with no write-ahead log beside it."""
    create_private(target)
    with closing(durable_db.open_database(path)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        faults = restore.database_faults(copy)
        if faults:
            raise DamagedError(f"{path} is damaged ({faults[0]}), so the last backup was left as it is.")


def _remove_undeclared(folder: Path, taken: Inventory) -> None:
    """Delete what earlier backups wrote and this one does not need. The user's own files stay."""
    names, _ = restore.contents(folder)
    for name in names:
        if name not in taken.files and name != INVENTORY and _OURS.fullmatch(name):
            (folder / name).unlink()
    for inner in [*folder.glob("tiers-*"), *folder.glob("blobs/*"), folder / strays.FOLDER]:
        with suppress(OSError):  # It is not empty.
            inner.rmdir()
