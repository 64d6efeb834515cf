"""Taking a backup. The folder holds the last whole backup until one rename makes it hold the next."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ...schemas.admin import BackupMade
from .. import times
from ..acquire.walker import printable
from ..annotations.purge import purge_database
from ..erasure import cleanup
from ..errors import DamagedError, ThreadkeepError, UsageError
from ..repair import backup_manifest, recovery, soundness, strays, upgrade_backups
from ..repair import blobs as blob_repair
from ..repair.backup_manifest import DECLARABLE, INVENTORY, RECEIPT, Earlier, Entry, Inventory, entry_of, tier_name
from ..store import blobs, durable_db, encryption, generations, tombstones
from ..store.files import create_private, make_folder, write_durably
from ..store.lock import pipeline_lock
from ..store.statements import statements
from . import destination, restore

SQL = statements(__file__)
EARLIER_SNAPSHOTS = 7
_OURS = re.compile(rf"(?:{DECLARABLE}|{INVENTORY}|{RECEIPT})(?:\.[0-9a-f]+\.tmp|-wal|-shm|-journal)?")


class _Target(NamedTuple):
    folder: Path
    key: str | None  # If it is encrypted.

    def write(self, name: str, data: bytes) -> None:
        write_durably(self.folder / name, [encryption.encrypt([data], self.key) if self.key else data])

    def read(self, name: str) -> bytes:
        """Return a file's plain bytes. They are empty if it is missing, or is not encrypted as it should be."""
        if self.key and not backup_manifest.is_encrypted(self.folder / name):
            return b""
        return backup_manifest.plain_bytes(self.folder / name)


def backup(
    root: Path, folder: Path, note: Callable[[str], None] | None = None, force: bool = False, encrypt: bool = False
) -> BackupMade:
    """Copy what `folder` lacks. Raises, once all else is copied, if the archive has lost some bytes.

    A folder that was encrypted once always is.
    """
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(root) or root.is_relative_to(folder):
        raise UsageError(f"A backup needs a folder apart from the archive, which is at {root}.")
    with durable_db.connect(root, "source") as source, pipeline_lock(root, note):
        recovery.reconcile(root, source)
        last = destination.last_backup(source, folder, force=force)
        target = _Target(folder, destination.key_for(source, folder, last, encrypt=encrypt))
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
        made = _take(root, source, target, last, pin_last=bool(lost_rows))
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
            _take(root, source, _Target(folder, None), None, pin_last=False)
        restore.verify(folder, scratch=folder.parent)
    except (ThreadkeepError, OSError, sqlite3.Error) as error:
        raise ThreadkeepError(
            f"The archive was not upgraded, as the backup that comes first failed: {error}"
        ) from error


def _take(
    root: Path, source: sqlite3.Connection, target: _Target, last: Inventory | None, *, pin_last: bool
) -> BackupMade:
    folder = target.folder
    snapshot = os.urandom(8).hex()
    make_folder((folder / tier_name(snapshot, "source.db")).parent)
    source.execute(SQL["begin"], {"snapshot": snapshot, "folder": os.fsencode(folder), "now": times.now()})
    with closing(durable_db.open_database(root / "user.db")) as user:
        if durable_db.version(user) > 1:
            user.execute(SQL["note_in_user_db"], {"snapshot": snapshot})
    files = {}
    with _scratch_folder(root) as scratch:
        for tier in durable_db.TIERS:
            _copy_database(root / f"{tier}.db", scratch / f"{tier}.db")
        for path in (root / "settings.toml", scratch / "source.db", scratch / "user.db"):
            if path.exists():
                name = tier_name(snapshot, path.name)
                target.write(name, path.read_bytes())
                files[name] = entry_of(folder / name)
        copied = list(files)
        copied_blobs, damaged = _copy_blobs(root, target, scratch / "source.db", files)
    copied += copied_blobs
    copied += _copy_set_aside(root, target, files)
    earlier = _keep_earlier(root, target, last, pin_last, files) if last else []
    taken = Inventory(backup_manifest.FORMAT, snapshot, datetime.now(UTC), files, damaged, earlier)
    if target.key:
        taken.format = backup_manifest.ENCRYPTED_FORMAT
        taken.key_id = encryption.key_id(target.key)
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
        encrypted=target.key is not None,
    )


@contextmanager
def _scratch_folder(root: Path) -> Iterator[Path]:
    """Make a folder for plain copies, inside the archive. The next pass clears what a crash leaves there."""
    make_folder(root / "staging")
    with tempfile.TemporaryDirectory(prefix="backup-", dir=root / "staging") as folder:
        yield Path(folder)


def _copy_blobs(root: Path, target: _Target, catalog: Path, files: dict[str, Entry]) -> tuple[list[str], list[str]]:
    """Declare the catalog's blobs in `files`. Returns the names that were copied, and the blobs that are lost."""
    copied = []
    damaged = []
    with closing(sqlite3.connect(catalog)) as db:
        for blob in blobs.all_blobs(db):
            name = blobs.blob_path(Path(), blob).as_posix()
            # Both are read each time: a blob that rotted on either side must not replace, or pass for, a good one.
            ours = (root / name).read_bytes() if (root / name).exists() else b""
            theirs = target.read(name)
            is_whole = soundness.holds(ours, db, blob)
            if ours and ours != theirs and (is_whole or not theirs):
                target.write(name, ours)
                copied.append(name)
            if not is_whole and not soundness.holds(theirs, db, blob):
                damaged.append(blob)
            if (target.folder / name).exists():
                files[name] = entry_of(target.folder / name)
    return copied, damaged


def _copy_set_aside(root: Path, target: _Target, files: dict[str, Entry]) -> list[str]:
    """Declare the set-aside files in `files`, and return the names that were copied."""
    copied = []
    for path in strays.set_aside(root):
        name = path.relative_to(root).as_posix()
        if not re.fullmatch(DECLARABLE, name):
            continue
        ours = path.read_bytes()
        if not (target.folder / name).exists() or target.read(name) != ours:
            target.write(name, ours)
            copied.append(name)
        files[name] = entry_of(target.folder / name)
    return copied


def _keep_earlier(
    root: Path, target: _Target, last: Inventory, pin_last: bool, files: dict[str, Entry]
) -> list[Earlier]:
    """Choose the earlier snapshots that stay, and declare their files in `files`."""
    folder = target.folder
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
            earlier = _without_forgotten(root, target, earlier, forgotten, files)
        kept.append(earlier)
    return kept


def _without_forgotten(
    root: Path, target: _Target, earlier: Earlier, forgotten: set[int], files: dict[str, Entry]
) -> Earlier:
    """Make a purged copy of the snapshot's user.db. Its source.db names the forgotten files, so that is not kept."""
    copy = Earlier(os.urandom(8).hex(), earlier.taken_at, earlier.pinned)
    name = tier_name(copy.snapshot, "user.db")
    with _scratch_folder(root) as scratch:
        write_durably(scratch / "user.db", [target.read(tier_name(earlier.snapshot, "user.db"))])
        with closing(durable_db.open_database(scratch / "user.db")) as user:
            tombstones.mark_in(user, forgotten)
            purge_database(user, forgotten)
        target.write(name, (scratch / "user.db").read_bytes())
    files[name] = entry_of(target.folder / name)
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
