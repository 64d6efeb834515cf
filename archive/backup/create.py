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
from ..acquire.scanner import printable
from ..annotations.purge import purge_database
from ..erasure import cleanup
from ..errors import DamagedError, ThreadkeepError, UsageError
from ..repair import backup_manifest, recovery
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


def backup(root: Path, folder: Path, on_wait: Callable[[str], None] | None = None, force: bool = False) -> BackupMade:
    """Copy what `folder` lacks. Raises, once all else is copied, if the archive has lost some bytes."""
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(root) or root.is_relative_to(folder):
        raise UsageError(f"A backup needs a folder apart from the archive, which is at {root}.")
    with durable_db.connect(root, "source") as source, pipeline_lock(root, on_wait):
        recovery.reconcile(root, source)
        last = destination.last_backup(source, folder, force=force)
        lost_rows = destination.rows_lost(root, folder, last) if last else 0
        if last and lost_rows and not force:
            raise UsageError(
                f"The backup holds notes, tags or prices that this archive's user.db lacks ({lost_rows:,}). To have "
                f"them back, copy {folder / tier_name(last.snapshot, 'user.db')} over {root / 'user.db'}. "
                "To back up without them, add --force: the backup then keeps its own as an earlier snapshot."
            )
        healed = blob_repair.heal(root, source)
        if last and blob_repair.take_back(root, source, folder) and (index := generations.pointed_at(root, "current")):
            generations.mark_corrupt(index)  # It was built without those bytes.
        cleanup.finish(root, source)
        made = _take(root, source, folder, last, pin_last=bool(lost_rows))
    if healed.lost:
        raise DamagedError(
            f"The backup was made, but the archive has lost part of {len(healed.lost)} files, such as "
            f"{healed.lost[0]}. Run `threadkeep doctor --repair`."
        )
    return made


def before_upgrade(root: Path, versions: dict[durable_db.Tier, int]) -> None:
    """The backup stays, so that the older Threadkeep can restore it."""
    folder = root / "backups" / "-".join(["before-upgrade", *(f"{tier}{n}" for tier, n in versions.items())])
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
    source.execute(SQL["begin"], (snapshot, os.fsencode(folder), times.now()))
    with closing(durable_db.open_database(root / "user.db")) as user:
        if durable_db.version(user) > 1:
            user.execute(SQL["note_in_user_db"], (snapshot,))
    for tier in durable_db.TIERS:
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
    earlier = _keep_earlier(root, folder, last, pin_last, files) if last else []
    taken = Inventory(backup_manifest.FORMAT, snapshot, datetime.now(UTC), files, damaged, earlier)
    backup_manifest.write(folder, taken)
    if durable_db.version(source) > 1:
        source.execute(SQL["finish"], (snapshot,))
    _remove_undeclared(folder, taken)
    return BackupMade(
        folder=printable(str(folder)),
        files=len(files),
        bytes=taken.bytes,
        copied_files=len(copied),
        copied_bytes=sum(files[name].size for name in copied),
    )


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
    """A purged copy of the snapshot's user.db. Its source.db names the forgotten files, so that is not kept."""
    copy = Earlier(os.urandom(8).hex(), earlier.taken_at, earlier.pinned)
    name = tier_name(copy.snapshot, "user.db")
    write_durably(folder / name, [(folder / tier_name(earlier.snapshot, "user.db")).read_bytes()])
    with closing(durable_db.open_database(folder / name)) as user:
        tombstones.mark_in(user, forgotten)
        purge_database(user, forgotten)
    files[name] = entry_of(folder / name)
    return copy


def _copy_database(path: Path, target: Path) -> None:
    """One consistent file, with no write-ahead log beside it."""
    create_private(target)
    with closing(durable_db.open_database(path)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        if faults := restore.database_faults(copy):
            raise DamagedError(f"{path} is damaged ({faults[0]}), so the last backup was left as it is.")


def _remove_undeclared(folder: Path, taken: Inventory) -> None:
    """Only what a backup wrote: the user's own files are not ours to delete."""
    for name in restore.contents(folder)[0]:
        if name not in taken.files and name != INVENTORY and _OURS.fullmatch(name):
            (folder / name).unlink()
    for inner in [*folder.glob("tiers-*"), *folder.glob("blobs/*")]:
        with suppress(OSError):  # It is not empty.
            inner.rmdir()
