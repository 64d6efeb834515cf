"""A machine's part of the shared folder, and reading it.

A part is a folder of files that are written once, under names that are never used again. Each is encrypted with age.
A pack is a run of zstd frames, as a blob is. The catalog says what the packs hold.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
import zstandard

from ..errors import DamagedError, ThreadkeepError
from ..repair.soundness import piece_in
from ..store import encryption
from ..store.blobs import Range
from ..store.files import make_folder
from . import sides
from .folders import catalog_files

FORMAT = 1
_PACKS_KEPT_OPEN = 4


class Frame(msgspec.Struct, array_like=True):
    hash: bytes
    stored_offset: int
    stored_size: int


class Pack(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(pattern=r"\Apack-[0-9a-f]{16}\.age\Z")]
    size: int  # Of its file.
    frames: list[Frame]


class Catalog(msgspec.Struct):
    format: int
    key_id: str
    source: bytes  # A snapshot of source.db, with only the versions that this machine publishes.
    user: bytes  # A snapshot of user.db.
    packs: list[Pack]


class _Heading(msgspec.Struct):
    format: int


def encode(catalog: Catalog, key: str) -> bytes:
    return encryption.encrypt([zstandard.compress(msgspec.msgpack.encode(catalog))], key)


def read_catalog(part: Path) -> Catalog | None:
    """Read the latest catalog that is whole. Returns None if none has arrived yet."""
    return next(filter(None, map(read_catalog_file, catalog_files(part))), None)


def read_catalog_file(path: Path) -> Catalog | None:
    """Read one catalog. Returns None if it is not whole."""
    with suppress(DamagedError, FileNotFoundError, zstandard.ZstdError, msgspec.DecodeError):
        data = zstandard.decompress(encryption.decrypt(path.read_bytes(), path.parent))
        if msgspec.msgpack.decode(data, type=_Heading).format > FORMAT:
            raise ThreadkeepError(f"{path.parent} was written by a newer Threadkeep. Upgrade this one to merge it.")
        return msgspec.msgpack.decode(data, type=Catalog)
    return None


@contextmanager
def as_side(part: Path, catalog: Catalog, scratch: Path) -> Iterator[sides.Side]:
    places = {frame.hash: (pack.name, frame) for pack in catalog.packs for frame in pack.frames}

    @lru_cache(_PACKS_KEPT_OPEN)
    def frames_in(pack: str) -> bytes:
        try:
            return encryption.decrypt((part / pack).read_bytes(), part / pack)
        except (DamagedError, FileNotFoundError):
            return b""

    def read_piece(piece: Range) -> bytes | None:
        if piece.hash not in places:
            return None
        pack, frame = places[piece.hash]
        placed = piece._replace(stored_offset=frame.stored_offset, stored_size=frame.stored_size)
        return piece_in(frames_in(pack), placed)

    make_folder(scratch)
    (scratch / "source.db").write_bytes(catalog.source)
    (scratch / "user.db").write_bytes(catalog.user)
    with sides.of_copies(scratch, part, read_piece) as side:
        yield side._replace(is_shared=True)
