"""Bringing a backup back, for good or only to see that it can be."""

import os
import sqlite3
import stat
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from ...schemas.admin import Receipt, Restored
from ..errors import DamagedError, ThreadkeepError, UsageError
from ..repair import backup_manifest, soundness, strays
from ..repair.backup_manifest import INVENTORY, RECEIPT, Inventory, entry_of, tier_name
from ..store import blobs, durable_db
from ..store.files import make_folder, sync_folder, write_durably
from ..store.lock import pipeline_lock
from ..store.statements import statements

SQL = statements(__file__)
_MOST_NAMED = 10
_UNFINISHED = "restoring"  # A file that names the snapshot, until the index is built.


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """List the folder's plain files, and whatever is a link or a device. No link is followed."""
    files: list[str] = []
    links: list[str] = []
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in sorted(folders + names)):
            status = path.lstat()
            if not stat.S_ISDIR(status.st_mode):
                is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink <= 1
                (files if is_plain else links).append(path.relative_to(folder).as_posix())
    return files, links


def database_faults(db: sqlite3.Connection) -> list[str]:
    faults = [str(fault) for (fault,) in db.execute("PRAGMA integrity_check(5)") if fault != "ok"]
    if faults:
        return faults
    rows = db.execute("PRAGMA foreign_key_check")
    return sorted({f"{table} refers to missing {parent}" for table, _, parent, _ in rows})


def tier_faults(path: Path) -> list[str]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            faults = database_faults(db) if durable_db.version(db) else ["it is empty"]
            if not faults and path.name == "source.db":
                faults = [f"the pieces of {file} do not add up" for (file,) in db.execute(SQL["broken_versions"])]
            return faults
    except sqlite3.DatabaseError as error:
        return [str(error)]


def _refuse(folder: Path, faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _MOST_NAMED} more"] if len(faults) > _MOST_NAMED else []
        raise DamagedError("\n  ".join([f"The backup at {folder} is not sound:", *faults[:_MOST_NAMED], *more]))


def _copy(folder: Path, taken: Inventory, name: str, target: Path) -> list[str]:
    """Copy one file of the backup, and return what is wrong with the copy."""
    path = folder / name
    if not path.is_file() or path.resolve() != path:
        return [f"{name} is {'a link' if path.exists() else 'missing'}"]
    write_durably(target, [backup_manifest.plain_bytes(path) if taken.key_id else path.read_bytes()])
    is_intact = entry_of(path if taken.key_id else target) == taken.files[name]
    return [] if is_intact else [f"{name} does not match its hash"]


def copy_tiers(folder: Path, taken: Inventory, target: Path) -> None:
    """Copy the latest databases and settings into `target`, and check them."""
    backup_manifest.key_of(folder, taken)
    names = [name for name in taken.files if name.startswith(tier_name(taken.snapshot, ""))]
    _refuse(folder, [fault for name in names for fault in _copy(folder, taken, name, target / Path(name).name)])
    _refuse(
        folder, [f"{tier}.db: {fault}" for tier in durable_db.TIERS for fault in tier_faults(target / f"{tier}.db")]
    )
    durable_db.versions(target)  # Refuses a newer archive.


def _copy_blobs(folder: Path, taken: Inventory, catalog: Path, target: Path) -> dict[str, str]:
    """Copy the blobs. Returns those that did not arrive whole, and why."""
    faults = {}
    with closing(sqlite3.connect(catalog)) as source:
        for blob in blobs.all_blobs(source):
            name = blobs.blob_path(Path(), blob).as_posix()
            if name not in taken.files:
                faults[blob] = f"{name} is not in the inventory"
            elif wrong := _copy(folder, taken, name, target / name):
                faults[blob] = wrong[0]
            elif not soundness.is_whole(target, source, blob):
                faults[blob] = f"{name} does not hold the bytes that it is named for"
    return faults


def verify(folder: Path, scratch: Path | None = None) -> Receipt:
    """Restore the backup into a temporary folder, check all of it, and leave a signed receipt in it."""
    folder = folder.expanduser().resolve()
    if backup_manifest.key_path().resolve().is_relative_to(folder) or (
        scratch and scratch.resolve().is_relative_to(folder)
    ):
        raise UsageError("Neither the signing key nor the scratch folder can be inside the backup.")
    taken = backup_manifest.read(folder)
    digest = entry_of(folder / INVENTORY).sha256
    files, links = contents(folder)
    faults = [f"{name} is a link" for name in links]
    for name in sorted(set(files) - {*taken.files, INVENTORY, RECEIPT}):
        sidecar = name.endswith(("-wal", "-shm", "-journal"))
        faults.append(f"{name} is {'a SQLite sidecar' if sidecar else 'not in the inventory'}")
    _refuse(folder, faults + [f"{name} is missing" for name in sorted(taken.files.keys() - {*files, *links})])
    backup_manifest.receipt_of(folder)
    restored_below = ("blobs/", tier_name(taken.snapshot, ""))
    others = [name for name in taken.files if not name.startswith(restored_below)]
    try:
        changed = [name for name in others if entry_of(folder / name) != taken.files[name]]
        _refuse(folder, [f"{name} does not match its hash" for name in changed])
        with tempfile.TemporaryDirectory(prefix="threadkeep-verify-", dir=scratch) as temporary:
            copy_tiers(folder, taken, Path(temporary))
            damaged = _copy_blobs(folder, taken, Path(temporary, "source.db"), Path(temporary))
        _refuse(folder, [fault for blob, fault in damaged.items() if blob not in taken.damaged])
    except DamagedError:
        (folder / RECEIPT).unlink(missing_ok=True)  # It would vouch for what is no longer so.
        raise
    return backup_manifest.sign(
        folder,
        Receipt(
            inventory_sha256=digest,
            taken_at=taken.taken_at,
            verified_at=datetime.now(UTC),
            files=len(taken.files),
            bytes=taken.bytes,
            damaged=taken.damaged,
            key_id="",
        ),
    )


def restore(root: Path, folder: Path, on_wait: Callable[[str], None] | None = None) -> Restored:
    """Make the durable tiers at `root`. A damaged blob costs only itself, and is named in the result."""
    folder = folder.expanduser().resolve()
    taken = backup_manifest.read(folder)
    backup_manifest.receipt_of(folder)
    backup_manifest.key_of(folder, taken)  # Before an archive is begun.
    if root.is_relative_to(folder):
        raise UsageError("An archive cannot be restored inside its own backup.")
    damaged: dict[str, str] = {}
    notes: list[str] = []
    with pipeline_lock(root, on_wait):
        unfinished = root / _UNFINISHED
        is_resumed = unfinished.exists() and unfinished.read_text("ascii", "replace") == taken.snapshot
        if not is_resumed and any((root / f"{tier}.db").exists() for tier in durable_db.TIERS):
            raise UsageError(f"There is an archive at {root} already. Move it away, or restore with --archive DIR.")
        if not (root / "source.db").exists():
            root.chmod(0o700)
            tiers = root / "staging" / "restore"
            make_folder(tiers)
            (tiers / "settings.toml").unlink(missing_ok=True)
            copy_tiers(folder, taken, tiers)
            write_durably(unfinished, [taken.snapshot.encode()])
            damaged = _copy_blobs(folder, taken, tiers / "source.db", root)
            notes = _place_settings(root, tiers / "settings.toml")
            for name in taken.files:
                if name.startswith(f"{strays.FOLDER}/"):
                    notes += _copy(folder, taken, name, root / name)
            for tier in ("user", "source"):  # Once source.db is there, the archive is.
                _place_tier(root, tiers / f"{tier}.db")
    return Restored(
        archive=str(root),
        taken_at=taken.taken_at,
        files=len(taken.files),
        bytes=taken.bytes,
        damaged=list(damaged.values()),
        notes=notes,
    )


def finish(root: Path) -> None:
    """Mark the restore as complete, so that another one does not write over the archive."""
    (root / _UNFINISHED).unlink(missing_ok=True)


def restore_user_db(root: Path, source: sqlite3.Connection) -> Path | None:
    """Bring back a lost user.db from the latest backup with a sound one, and return its folder. It needs the lock."""
    for folder in backup_manifest.backup_folders(source):
        with suppress(ThreadkeepError, OSError):
            taken = backup_manifest.read(folder)
            copy = root / "staging" / "user.db"
            if not _copy(folder, taken, tier_name(taken.snapshot, "user.db"), copy) and not tier_faults(copy):
                _place_tier(root, copy)
                return folder
    return None


def _place_tier(root: Path, copy: Path) -> None:
    for sidecar in root.glob(f"{copy.name}-*"):
        sidecar.unlink()
    with closing(sqlite3.connect(copy)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    copy.replace(root / copy.name)
    sync_folder(root)


def _place_settings(root: Path, restored: Path) -> list[str]:
    own = root / "settings.toml"
    if not restored.exists():
        return []
    if own.exists() and own.read_bytes() != restored.read_bytes():
        aside = root / "settings.restored.toml"
        restored.replace(aside)
        return [f"{own} was there already and is kept. The backup's settings are in {aside}."]
    restored.replace(own)
    return []
