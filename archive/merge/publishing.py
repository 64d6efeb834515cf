"""Writing this machine's part of the shared folder. It needs the pipeline lock.

New packs are written first, then the catalog that names them, and then all else is deleted.
"""

import json
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import zstandard

from ..errors import ThreadkeepError
from ..store import blobs, catalog, durable_db, encryption
from ..store.blobs import Range
from ..store.files import write_durably
from ..store.statements import statements
from . import folders, parts
from .files import received_from
from .parts import Catalog, Frame, Pack

logger = logging.getLogger(__name__)
SQL = statements(__file__)
_OWN_PART = "shared part"  # In source.db's meta: the part's name, and the catalogs that we have written to it.
_FORMER_PARTS = "former shared parts"  # Likewise: each part that we left, and the latest catalog that it had then.
_SMALL_PACK_BYTES = 256 << 10
_MOST_SMALL_PACKS = 32
_CATALOGS_REMEMBERED = 8
_HEADER_BYTES = 100  # SQLite's, which counts the changes to a file.


class Published(NamedTuple):
    part: Path
    bytes: int  # Written this time.


def own_part(source: sqlite3.Connection, folder: Path) -> Path | None:
    """Find the part that this archive writes to.

    One with a catalog that we did not write has been taken over by a copy of this archive, and is no longer ours.
    """
    noted = json.loads(catalog.noted(source, _OWN_PART) or "null")
    if noted is None:
        return None
    part: Path = folder / noted["name"]
    latest = _latest_catalog_name(part)
    known = noted["catalogs"]
    # One that is older than any we remember is ours too: the folder's drive was away, or an older copy was put back.
    is_ours = latest is None or latest in known or latest < min(known, default="")
    return part if is_ours else None


def has_published(source: sqlite3.Connection) -> bool:
    return catalog.noted(source, _OWN_PART) is not None


def former_parts(source: sqlite3.Connection, folder: Path) -> list[Path]:
    """Find the parts that we left, and that nobody has written to since.

    So it is when an archive is restored from an older backup, and the original has gone.
    """
    left = _parts_left(source)
    return [folder / name for name, latest in left.items() if latest and _latest_catalog_name(folder / name) == latest]


def _parts_left(source: sqlite3.Connection) -> dict[str, str | None]:
    return dict(json.loads(catalog.noted(source, _FORMER_PARTS) or "{}"))


def _latest_catalog_name(part: Path) -> str | None:
    return next((path.name for path in folders.catalog_files(part)), None)


def _begin_part(source: sqlite3.Connection, folder: Path) -> Path:
    noted = json.loads(catalog.noted(source, _OWN_PART) or "null")
    if noted:
        left = _parts_left(source) | {noted["name"]: _latest_catalog_name(folder / noted["name"])}
        catalog.note(source, _FORMER_PARTS, json.dumps(left))
    part = folder / f"{folders.PART_PREFIX}{os.urandom(8).hex()}"
    catalog.note(source, _OWN_PART, json.dumps({"name": part.name, "catalogs": []}))
    return part


def publish(root: Path, source: sqlite3.Connection, folder: Path, replacing: Sequence[Path] = ()) -> Published:
    """Make our part hold what the archive holds now, but for the files that came from a part which is still there.

    `replacing` names parts of which the archive has everything. They are deleted once ours has their files.
    """
    key = encryption.key_in_use()
    part = own_part(source, folder) or _begin_part(source, folder)
    last = _last_catalog(part, key)
    staying = {other.name for other in folders.parts_in(folder) if other not in replacing}
    source_snapshot, wanted = _source_snapshot(source, staying)
    with durable_db.connect(root, "user") as user, closing(_copy_of(user)) as copy:
        copy.execute(SQL["strip_user"])
        user_snapshot = _serialized(copy)
    kept = _packs_to_keep(part, last.packs if last else [], wanted)
    packed = {frame.hash for pack in kept for frame in pack.frames}
    missing = [piece for digest, piece in wanted.items() if digest not in packed]
    new_packs = list(_write_packs(root, part, missing, key))
    written = sum(pack.size for pack in new_packs)
    current = Catalog(parts.FORMAT, encryption.key_id(key), source_snapshot, user_snapshot, kept + new_packs)
    if last is None or _content_of(last) != _content_of(current):
        written += _write_catalog(source, part, current, key)
    _remove_unused(part, current)
    if len(wanted) == sum(len(pack.frames) for pack in current.packs):
        for replaced in replacing:
            shutil.rmtree(replaced)
    logger.info("Published %d bytes to %s", written, part)
    return Published(part, written)


def _last_catalog(part: Path, key: str) -> Catalog | None:
    """Read our latest catalog, unless it is broken or the key has changed. All is then written anew."""
    for path in folders.catalog_files(part)[:1]:
        try:
            last = parts.read_catalog_file(path)
        except ThreadkeepError:
            return None
        return last if last and last.key_id == encryption.key_id(key) else None
    return None


def _content_of(published: Catalog) -> tuple[bytes, bytes, list[Pack]]:
    return published.source[_HEADER_BYTES:], published.user[_HEADER_BYTES:], published.packs


def _copy_of(db: sqlite3.Connection) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None)
    db.backup(copy)
    return copy


def _serialized(copy: sqlite3.Connection) -> bytes:
    copy.execute("VACUUM")  # No deleted row is left in a free page.
    return copy.serialize()


def _source_snapshot(source: sqlite3.Connection, present_parts: set[str]) -> tuple[bytes, dict[bytes, Range]]:
    """Copy what others need of source.db. Returns the copy, and the pieces of its versions by their hashes."""
    wanted = {}
    with closing(_copy_of(source)) as copy:
        for version in catalog.versions(source):
            if received_from(source, version.id, version.size) in present_parts:
                copy.execute(SQL["drop_version"], {"version": version.id})
            else:
                wanted.update({piece.hash: piece for piece in blobs.ranges(source, version.id)})
        copy.executescript(SQL["strip_source"])
        return _serialized(copy), wanted


def _packs_to_keep(part: Path, packs: list[Pack], wanted: dict[bytes, Range]) -> list[Pack]:
    """Choose the packs that are still there and hold nothing but wanted pieces. Many small ones are packed anew."""
    sizes = {path.name: path.stat().st_size for path in part.glob(folders.PACKS)}
    whole = [pack for pack in packs if sizes.get(pack.name) == pack.size]
    kept = [pack for pack in whole if all(frame.hash in wanted for frame in pack.frames)]
    large = [pack for pack in kept if pack.size >= _SMALL_PACK_BYTES]
    return large if len(kept) - len(large) > _MOST_SMALL_PACKS else kept


def _write_packs(root: Path, part: Path, pieces: list[Range], key: str) -> Iterator[Pack]:
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    frames: list[Frame] = []
    stored = bytearray()
    for piece in pieces:
        data = blobs.sound_piece(root, piece)
        if data is None:  # `doctor` names it, and it is published once it is mended.
            continue
        frame = compressor.compress(data)
        frames.append(Frame(piece.hash, len(stored), len(frame)))
        stored += frame
        if len(stored) >= blobs.BLOB_BYTES:
            yield _write_pack(part, bytes(stored), frames, key)
            frames = []
            stored.clear()
    if frames:
        yield _write_pack(part, bytes(stored), frames, key)


def _write_pack(part: Path, stored: bytes, frames: list[Frame], key: str) -> Pack:
    name = f"pack-{os.urandom(8).hex()}.age"
    encrypted = encryption.encrypt([stored], key)
    write_durably(part / name, [encrypted])
    return Pack(name, len(encrypted), frames)


def _write_catalog(source: sqlite3.Connection, part: Path, current: Catalog, key: str) -> int:
    """Write the next catalog, and return its size. Its name is noted first, so that we know it after a crash."""
    earlier = json.loads(catalog.noted(source, _OWN_PART) or "{}")["catalogs"]
    serial = max((int(name.split("-")[1]) for name in earlier), default=0) + 1
    name = f"catalog-{serial:010}-{os.urandom(8).hex()}.age"
    known = [name, *earlier][:_CATALOGS_REMEMBERED]
    catalog.note(source, _OWN_PART, json.dumps({"name": part.name, "catalogs": known}))
    encrypted = parts.encode(current, key)
    write_durably(part / name, [encrypted])
    return len(encrypted)


def _remove_unused(part: Path, current: Catalog) -> None:
    in_use = {pack.name for pack in current.packs}
    unused = [path for path in part.glob(folders.PACKS) if path.name not in in_use]
    half_written = [path for pattern in (folders.PACKS, folders.CATALOGS) for path in part.glob(f"{pattern}.*.tmp")]
    for path in [*folders.catalog_files(part)[1:], *unused, *half_written]:
        path.unlink(missing_ok=True)
