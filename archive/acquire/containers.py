"""Getting at the plain bytes inside ZIPs, zstd and gzip files.

Nothing is unpacked under its own name.
"""

import gzip
import lzma
import os
import posixpath
import re
import struct
import tempfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple, NoReturn, Protocol

import zstandard

from .. import stalls
from ..errors import UnreadableError

MAX_ZIP_NESTING = 4
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 1 << 30
BLOCK_BYTES = 1 << 20
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
GZIP_MAGIC = b"\x1f\x8b\x08"
# The last three: a wrong offset or name.
_BAD_ZIP = (zipfile.BadZipFile, struct.error, ValueError, OverflowError)
# zipfile raises RuntimeError for a password and NotImplementedError, a kind of it, for a
# compression method.
DAMAGE = (zlib.error, lzma.LZMAError, zstandard.ZstdError, EOFError, RuntimeError, OSError)

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Neighbours(Protocol):
    """The files around one, on disk or in its ZIP.

    A place is a path from that file's own folder.
    """

    def has_near(self, pattern: str) -> bool:
        """Whether a file in its folder, or a little above, has a name that matches this regex."""

    def names_in(self, place: str) -> list[str]: ...

    def opener(self, place: str) -> Opener | None:
        """Return a way to open the file, or None if there is no such file or it is excluded."""


class Member(NamedTuple):
    """A file to read. `name` is its path inside a ZIP, and is empty for a file on disk."""

    name: str
    signature: str
    size: int
    open: Opener
    neighbours: Neighbours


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
    """Turn errors into UnreadableError.

    A bad source file must not stop the run, as a fault of our own disk does.
    """
    try:
        yield
    except _BAD_ZIP as error:
        raise UnreadableError(f"A damaged or half-downloaded ZIP ({error}).") from error
    except DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UnreadableError(reason) from error


def plain_blocks(open_file: Opener, size: int, start: int = 0) -> Iterator[bytes]:
    """Yield the file's bytes from `start`, decompressed if it is a zstd or gzip file (then `start`
    must be 0).
    """
    for block in _plain_blocks(open_file, size, start):
        stalls.progress()
        yield block
    stalls.progress()


def _plain_blocks(open_file: Opener, size: int, start: int) -> Iterator[bytes]:
    with reading_source(), open_file() as file:
        if start:
            file.seek(start)
        first = file.read(BLOCK_BYTES)
        if not start and first.startswith((ZSTD_MAGIC, GZIP_MAGIC)):
            file.seek(0)
            allowance = Allowance(size)
            decompress = _from_zstd if first.startswith(ZSTD_MAGIC) else _from_gzip
            for block in decompress(file):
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
    frame = None
    output = bytearray()
    # Input goes in small steps, because a few bytes of it can stand for a great many.
    while data := file.read(1024):
        while data:
            frame = frame or decompressor.decompressobj()
            output += frame.decompress(data)
            data = b""
            if frame.eof:
                data = frame.unused_data
                frame = None
        if len(output) >= BLOCK_BYTES:
            yield bytes(output)
            output.clear()
    if frame:
        raise UnreadableError("A zstd file that is cut short.")
    if output:
        yield bytes(output)


def is_read_last(name: str) -> bool:
    """Whether a file waits for the chats, which say what attached files belong to a forgotten
    session.
    """
    return not name.endswith((".json", ".jsonl", ".html")) or name.endswith("manifest.json")


def magic(open_file: Opener) -> bytes:
    with reading_source(), open_file() as file:
        start = file.read(16)
    stalls.progress()
    return start


def members(
    file: IO[bytes], allowance: Allowance, is_excluded: Callable[[str], bool], prefix: str = "", depth: int = 1
) -> Iterator[Member]:
    """Yield every file in a ZIP, and in the ZIPs inside it.

    Each can be opened until the next is asked for.
    """
    if depth > MAX_ZIP_NESTING:
        raise UnreadableError(f"ZIPs nested more than {MAX_ZIP_NESTING} deep.")
    with reading_source():
        bundle = zipfile.ZipFile(file)
        if min((entry.header_offset for entry in bundle.infolist()), default=0):
            raise zipfile.BadZipFile("the only directory in it is that of a ZIP inside it")
    entries = [entry for entry in bundle.infolist() if not entry.is_dir() and "__MACOSX/" not in entry.filename]
    entries = [entry for entry in entries if not is_excluded(prefix + entry.filename)]
    entries.sort(key=lambda entry: is_read_last(entry.filename))
    allowance.spend(sum(entry.file_size for entry in entries))
    listing = _ZipListing(bundle, entries, is_nested=depth > 1)
    met: Counter[str] = Counter()
    for entry in entries:
        met[entry.filename] += 1  # A ZIP can hold one name twice, and each is a file of its own.
        name = prefix + entry.filename
        if met[entry.filename] > 1:
            name = f"{prefix}({met[entry.filename]})/{entry.filename}"
        signature = f"{entry.CRC}:{entry.file_size}"
        neighbours = _InZip(listing, posixpath.dirname(entry.filename))
        member = Member(name, signature, entry.file_size, partial(bundle.open, entry), neighbours)
        try:
            if not name.lower().endswith(".zip") or not magic(member.open).startswith(ZIP_MAGIC):
                yield member
                continue
            # A ZIP is read from its end, which a compressed stream cannot seek to.
            with tempfile.TemporaryFile() as inner:
                for block in plain_blocks(member.open, member.size):
                    inner.write(block)
                yield from members(inner, allowance, is_excluded, f"{name}/", depth + 1)
        except UnreadableError as error:  # It fails when it is opened, so the members after it are still read.
            yield member._replace(open=partial(_refuse, error))


def _refuse(error: UnreadableError) -> NoReturn:
    raise error


class _ZipListing:
    def __init__(self, bundle: zipfile.ZipFile, entries: list[zipfile.ZipInfo], *, is_nested: bool) -> None:
        self.bundle = bundle
        self.entries = {entry.filename: entry for entry in entries}
        self.names: dict[str, set[str]] = defaultdict(set)  # What each folder holds.
        for path in self.entries:
            while path.strip("/"):
                path, name = posixpath.split(path)
                self.names[path].add(name)
        self._is_nested = is_nested
        self.has = cache(self._has)

    def _has(self, pattern: str) -> bool:
        # A privacy-portal download keeps its attachments in a ZIP of their own.
        return self._is_nested or any(re.fullmatch(pattern, posixpath.basename(path)) for path in self.entries)


class _InZip(NamedTuple):
    listing: _ZipListing
    folder: str

    def has_near(self, pattern: str) -> bool:
        return self.listing.has(pattern)

    def names_in(self, place: str) -> list[str]:
        return sorted(self.listing.names.get(self._path(place), ()))

    def opener(self, place: str) -> Opener | None:
        entry = self.listing.entries.get(self._path(place))
        return partial(self.listing.bundle.open, entry) if entry else None

    def _path(self, place: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, place))


class Disk:
    """Files on disk as members. It lists each folder once."""

    def __init__(self, is_excluded: Callable[[str], bool]) -> None:
        self.is_excluded = is_excluded
        self.holds = cache(self._holds)

    def member(self, path: str, size: int, signature: str = "") -> Member:
        return Member("", signature, size, _opener(path), _OnDisk(self, Path(path).parent))

    @staticmethod
    def _holds(folder: Path, pattern: str) -> bool:
        return any(re.fullmatch(pattern, name) for name in _names_in(folder))


class _OnDisk(NamedTuple):
    disk: Disk
    folder: Path

    def has_near(self, pattern: str) -> bool:
        return any(self.disk.holds(folder, pattern) for folder in [self.folder, *self.folder.parents[:2]])

    def names_in(self, place: str) -> list[str]:
        return _names_in(self.folder / place)

    def opener(self, place: str) -> Opener | None:
        path = os.path.normpath(self.folder / place)
        return _opener(path) if os.path.isfile(path) and not self.disk.is_excluded(path) else None


def _opener(path: str) -> Opener:
    return lambda: Path(path).open("rb")


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(os.path.normpath(folder)))
    except OSError:
        return []
