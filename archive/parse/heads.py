"""Reading just enough of a file to tell what it is."""

import codecs
from collections.abc import Iterable
from itertools import chain, islice, takewhile
from pathlib import PurePosixPath
from typing import Any

from threadkeep.archive import sources
from threadkeep.archive.parse import jsontext
from threadkeep.archive.parse.framing import Framer, as_utf8, encoding_of, shape_of, take
from threadkeep.archive.sources.contract import Head, Source

HEAD_BYTES = 64 << 10
_MOST_RECORDS, _FURTHEST = 64, 256 << 20


def portable(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/").removesuffix(".zst"))


def objects_in(data: bytes) -> list[dict[str, Any]]:
    try:
        value = jsontext.loads(data.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError):
        return []
    return [value] if isinstance(value, dict) else []


def identify(path: str, blocks: Iterable[bytes], cap: int) -> tuple[Source | None, Head]:
    """The file's format. It takes from `blocks` only until a record is recognised, or the first few are not."""
    blocks = iter(blocks)
    first = take(blocks, HEAD_BYTES)
    text = as_utf8(chain([first], blocks), encoding_of(first))
    data = next(text, b"")
    head = Head(portable(path), data[:HEAD_BYTES], [])
    if source := sources.by_content(head):
        return source, head
    if _looks_like_json(head.data):
        framer, rest = Framer(cap), chain([data], text)
        frames = framer.lines(rest, 0) if shape_of(data) == "lines" else framer.values(rest, 0, False, bool)
        records = (frame for frame in takewhile(lambda frame: frame[0] <= _FURTHEST, frames) if frame[2])
        for _, _, record in islice(records, _MOST_RECORDS):
            head.records += objects_in(record) if isinstance(record, bytes) else []
            if source := sources.by_content(head):
                return source, head
    return sources.by_path(head.path), head


def _looks_like_json(data: bytes) -> bool:
    """It starts with an object, or one of its lines does: a file's first line may be torn."""
    return b'\n{"' in data or data.removeprefix(codecs.BOM_UTF8).lstrip(b"[ \t\r\n")[:1] in (b"{", b"")
