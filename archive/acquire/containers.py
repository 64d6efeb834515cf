"""Getting at the plain bytes inside ZIPs and zstd files. Nothing is unpacked under its own name."""

import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

import zstandard

from threadkeep.archive.errors import UnreadableError

MAX_ZIP_NESTING = 4
MAX_EXPANSION, ALWAYS_ALLOWED_BYTES = 200, 1 << 30
BLOCK_BYTES = 1 << 20
ZIP_MAGIC, ZSTD_MAGIC = (b"PK\x03\x04", b"PK\x05\x06"), b"\x28\xb5\x2f\xfd"
# zipfile raises RuntimeError for a password and NotImplementedError, a kind of it, for a compression method.
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError, EOFError, RuntimeError, OSError)

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Member(NamedTuple):
    name: str
    signature: str
    size: int
    open: Opener
    has_neighbour: Callable[[str], bool]


class Allowance:
    """How far one file may expand, over all its members and the ZIPs inside it."""

    def __init__(self, size: int) -> None:
        self._left = max(size * MAX_EXPANSION, ALWAYS_ALLOWED_BYTES)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise UnreadableError(f"It expands to more than 1 GiB and more than {MAX_EXPANSION} times its size.")


@contextmanager
def reading_source() -> Iterator[None]:
    """Tells a bad source file from a fault of the archive's own disk, which must stop the run."""
    try:
        yield
    except zipfile.BadZipFile as error:
        raise UnreadableError(f"A damaged or half-downloaded ZIP ({error}).") from error
    except DAMAGE as error:
        raise UnreadableError(getattr(error, "strerror", None) or str(error) or type(error).__name__) from error


def plain_blocks(open_file: Opener, size: int, start: int = 0) -> Iterator[bytes]:
    """The file's bytes from `start`, decompressed if it is a zstd file (then `start` must be 0)."""
    with reading_source(), open_file() as file:
        if start:
            file.seek(start)
        first = file.read(BLOCK_BYTES)
        if not start and first.startswith(ZSTD_MAGIC):
            file.seek(0)
            yield from _decompressed(file, Allowance(size))
        elif first:
            yield first
            yield from iter(partial(file.read, BLOCK_BYTES), b"")


def _decompressed(file: IO[bytes], allowance: Allowance) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    frame, output = None, bytearray()
    # Input goes in small steps, because a few bytes of it can stand for a great many.
    while data := file.read(1024):
        while data:
            frame = frame or decompressor.decompressobj()
            output += frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        if len(output) >= BLOCK_BYTES:
            allowance.spend(len(output))
            yield bytes(output)
            output.clear()
    if frame:
        raise UnreadableError("A zstd file that is cut short.")
    if output:
        yield bytes(output)


def magic(open_file: Opener) -> bytes:
    with reading_source(), open_file() as file:
        return file.read(16)


def members(root: Path, file: IO[bytes], allowance: Allowance, prefix: str = "", depth: int = 1) -> Iterator[Member]:
    """Every file in a ZIP, and in the ZIPs inside it. Each can be opened until the next is asked for."""
    if depth > MAX_ZIP_NESTING:
        raise UnreadableError(f"ZIPs nested more than {MAX_ZIP_NESTING} deep.")
    with reading_source():
        bundle = zipfile.ZipFile(file)
    entries = [entry for entry in bundle.infolist() if not entry.is_dir() and "__MACOSX/" not in entry.filename]
    allowance.spend(sum(entry.file_size for entry in entries))
    names = [entry.filename.rpartition("/")[2] for entry in entries]

    @cache
    def has_neighbour(pattern: str) -> bool:
        # A privacy-portal download keeps its attachments in a ZIP of their own.
        return depth > 1 or any(re.fullmatch(pattern, name) for name in names)

    for entry in entries:
        name, open_entry = prefix + entry.filename, partial(bundle.open, entry)
        if not name.lower().endswith(".zip") or not magic(open_entry).startswith(ZIP_MAGIC):
            yield Member(name, f"{entry.CRC}:{entry.file_size}", entry.file_size, open_entry, has_neighbour)
            continue
        # A ZIP is read from its end, which a compressed stream cannot seek to.
        with tempfile.TemporaryFile(dir=root / "staging") as inner:
            for block in plain_blocks(open_entry, entry.file_size):
                inner.write(block)
            yield from members(root, inner, allowance, f"{name}/", depth + 1)


class Folders:
    """Answers `has_neighbour` for files on disk, listing each folder once."""

    def __init__(self) -> None:
        self._holds = cache(self._look)

    @staticmethod
    def _look(folder: Path, pattern: str) -> bool:
        try:
            return any(re.fullmatch(pattern, name) for name in os.listdir(folder))
        except OSError:
            return False

    def near(self, path: str, pattern: str) -> bool:
        return any(self._holds(folder, pattern) for folder in Path(path).parents[:3])
