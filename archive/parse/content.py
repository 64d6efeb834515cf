"""The bytes of one file, stored or still to be, as text and as records."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from ..sources.contract import Source
from ..store import blobs
from ..store.catalog import Version
from . import splitter
from .framing import SNIFF_BYTES, Frame, Framer, as_utf8, encoding_of, shape_of, take
from .heads import is_record_of, portable


class Content(NamedTuple):
    path: str
    read: Callable[[int], Iterator[bytes]]  # The blocks from an offset on.
    version: int | None = None  # If it is stored.

    def first_bytes(self) -> bytes:
        return take(self.read(0), SNIFF_BYTES)


def stored(root: Path, db: sqlite3.Connection, version: Version) -> Content:
    read = partial(blobs.read_version, root, db, version.id, end=version.size)
    return Content(version.path, read, version.id)


def text_from(content: Content, offset: int, first: bytes = b"") -> Iterator[bytes]:
    """Read the file as UTF-8, from `offset` on.

    In a UTF-16 file, offsets count its bytes as UTF-8.
    """
    encoding = encoding_of(first or content.first_bytes())
    if encoding:
        return skip(as_utf8(content.read(0), encoding), offset)
    return content.read(offset)


def frames(content: Content, source: Source, framer: Framer, offset: int) -> Iterator[Frame]:
    """Split the file into records from `offset` on, as its source's layout says."""
    if source.layout == "opaque":
        return iter([(0, 0, b"")])
    first = content.first_bytes()
    blocks = text_from(content, offset, first)
    if source.layout == "text":
        return framer.whole(blocks, offset)
    if source.layout == "marked":
        return splitter.frames(blocks, offset, source.starts or b"", framer.cap)
    start = next(as_utf8([first], encoding_of(first)))
    if start.isspace():
        start = take(dropwhile(bytes.isspace, text_from(content, 0, first)), SNIFF_BYTES)
    shape = shape_of(start)
    if shape == "lines":
        return framer.lines(blocks, offset)
    is_record = partial(is_record_of, source, portable(content.path))
    return framer.values(blocks, offset, shape == "array", is_record)


def skip(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count < len(block):
            yield block[max(count, 0) :]
        count -= len(block)


def up_to(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count <= 0:
            return
        yield block[:count]
        count -= len(block)
