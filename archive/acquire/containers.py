"""Getting at the plain bytes inside ZIPs, zstd and gzip files. Nothing is unpacked under its own name."""

import gzip
import lzma
import os
import re
import struct
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple, NoReturn

import zstandard

from threadkeep.archive.errors import UnreadableError

MAX_ZIP_NESTING = 4
MAX_EXPANSION, ALWAYS_ALLOWED_BYTES = 200, 1 << 30
BLOCK_BYTES = 1 << 20
ZIP_MAGIC, ZSTD_MAGIC = (b"PK\x03\x04", b"PK\x05\x06"), b"\x28\xb5\x2f\xfd"
GZIP_MAGIC = b"\x1f\x8b\x08"
_BAD_ZIP = (zipfile.BadZipFile, struct.error, ValueError, OverflowError)  # The last three: a wrong offset or name.
# zipfile raises RuntimeError for a password and NotImplementedError, a kind of it, for a compression method.
DAMAGE = (zlib.error, lzma.LZMAError, zstandard.ZstdError, EOFError, RuntimeError, OSError)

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
    except _BAD_ZIP as error:
        raise UnreadableError(f"A damaged or half-downloaded ZIP ({error}).") from error
    except DAMAGE as error:
        raise UnreadableError(getattr(error, "strerror", None) or str(error) or type(error).__name__) from error


def plain_blocks(open_file: Opener, size: int, start: int = 0) -> Iterator[bytes]:
    """The file's bytes from `start`, decompressed if it is a zstd or gzip file (then `start` must be 0)."""
    with reading_source(), open_file() as file:
        if start:
            file.seek(start)
        first = file.read(BLOCK_BYTES)
        if not start and first.startswith((ZSTD_MAGIC, GZIP_MAGIC)):
            file.seek(0)
            allowance = Allowance(size)
            for block in _from_zstd(file) if first.startswith(ZSTD_MAGIC) else _from_gzip(file):
                allowance.spend(len(block))
                yield block
        elif first:
            yield first
            yield from iter(partial(file.read, BLOCK_BYTES), b"")


def _from_gzip(file: IO[bytes]) -> Iterator[bytes]:
    with gzip.open(file) as plain:
        yield from iter(partial(plain.read, BLOCK_BYTES), b"")


def _from_zstd(file: IO[bytes]) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    frame, output = None, bytearray()
    # Input goes in small steps, because a few bytes of it can stand for a great many.
    while data := file.read(1024):
        while data:
            frame = frame or decompressor.decompressobj()
            output += frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        if len(output) >= BLOCK_BYTES:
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
        if min((entry.header_offset for entry in bundle.infolist()), default=0):
            raise zipfile.BadZipFile("the only directory in it is that of a ZIP inside it")
    entries = [entry for entry in bundle.infolist() if not entry.is_dir() and "__MACOSX/" not in entry.filename]
    allowance.spend(sum(entry.file_size for entry in entries))
    names = [entry.filename.rpartition("/")[2] for entry in entries]

    @cache
    def has_neighbour(pattern: str) -> bool:
        # A privacy-portal download keeps its attachments in a ZIP of their own.
        return depth > 1 or any(re.fullmatch(pattern, name) for name in names)

    met: Counter[str] = Counter()
    for entry in entries:
        met[entry.filename] += 1  # A ZIP can hold one name twice, and each is a file of its own.
        name = prefix + (f"({count})/" if (count := met[entry.filename]) > 1 else "") + entry.filename
        member = Member(
            name, f"{entry.CRC}:{entry.file_size}", entry.file_size, partial(bundle.open, entry), has_neighbour
        )
        try:
            if not name.lower().endswith(".zip") or not magic(member.open).startswith(ZIP_MAGIC):
                yield member
                continue
            # A ZIP is read from its end, which a compressed stream cannot seek to.
            with tempfile.TemporaryFile(dir=root / "staging") as inner:
                for block in plain_blocks(member.open, member.size):
                    inner.write(block)
                yield from members(root, inner, allowance, f"{name}/", depth + 1)
        except UnreadableError as error:  # It fails when it is opened, so the members after it are still read.
            yield member._replace(open=partial(_refuse, error))


def _refuse(error: UnreadableError) -> NoReturn:
    raise error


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
