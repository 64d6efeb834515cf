"""Reading just enough of a file to tell what it is."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from .. import jsontext, sources
from ..sources.contract import Head, Source
from . import unknown
from .framing import RECORD_ERRORS, Framer, as_utf8, encoding_of, shape_of, take

HEAD_BYTES = 256 << 10  # A Takeout page names its product only after 140 KB of styles.
_BLANKS = re.compile(rb"(?<![ \n])[ \n]{1024,}")
_STRAY_VALUES_THEN_OBJECT = re.compile(rb'\s*\[\s*(?:(?:null|true|false|\d+|"[^"]*")\s*,\s*)+\{')
_MOST_RECORDS = 64
_MOST_HELD = 4 << 20


def portable(path: str) -> PurePosixPath:
    """Return the path as parsers see it: with forward slashes, and no suffix of compression."""
    return PurePosixPath(path.replace("\\", "/").removesuffix(".zst").removesuffix(".gz"))


def objects_in(data: bytes) -> list[dict[str, Any]]:
    """Decode one JSON object into a list of one. Anything else gives an empty list."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        if re.search(rb"\\u[dD]", data):  # It may be a lone surrogate.
            data = jsontext.mend(data)
        value = jsontext.loads(data)
    except (ValueError, RecursionError):
        return []
    return [value] if isinstance(value, dict) else []


def is_record_of(source: Source, path: PurePosixPath, data: bytes) -> bool:
    with suppress(*RECORD_ERRORS):
        return source.detect(Head(path, data, objects_in(data)))
    return False


def excerpt_of(source: Source, head: Head) -> bytes:
    """Return, as JSON lines, what may be stored of a document that also holds settings or keys."""
    assert source.excerpt
    try:
        records = source.excerpt(head.records[-1])  # The one by which the file was recognised.
    except RECORD_ERRORS:
        return b""
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def _recognised(head: Head) -> Source | None:
    try:
        return sources.by_content(head)
    except RECORD_ERRORS:  # A record that trips a detector must not stop the run, or hide the records after it.
        head.records = head.records[:-1]
        return None


def identify(path: str, blocks: Iterable[bytes], cap: int) -> tuple[Source | None, Head]:
    """Find the file's format.

    It takes from `blocks` only until a record is recognised, or the first few are not.

    A file in a transcript folder that no parser knows gets a stand-in: see `unknown.is_stand_in`.
    """
    blocks = iter(blocks)
    first = take(blocks, HEAD_BYTES)
    text = as_utf8(chain([first], blocks), encoding_of(first))
    # `forget` leaves blanks where records were, and they must not hide the first one that is left.
    text = (_BLANKS.sub(_shortened, block) if _has_blanks(block) else block for block in text)
    data = next((block for block in text if not block.isspace()), b"")
    data += take(text, HEAD_BYTES - len(data))
    head = Head(portable(path), data[:HEAD_BYTES].lstrip(b" \n"), [])
    source = _recognised(head)
    if source is None and _looks_like_json(head.data):
        source = _recognised_by_records(head, _first_records(data, text, cap))
    return source or sources.by_path(head.path) or unknown.source_for(head), head


def _first_records(first: bytes, rest: Iterable[bytes], cap: int) -> Iterator[bytes]:
    framer = Framer(cap)
    blocks = chain([first], rest)
    if shape_of(first) == "lines":
        frames = framer.lines(blocks, 0)
    else:
        frames = framer.values(blocks, 0, is_array=False, is_record=lambda _: True)
    found = (data for _, _, data in frames if data)
    return (data for data in islice(found, _MOST_RECORDS) if isinstance(data, bytes))


def _recognised_by_records(head: Head, records: Iterable[bytes]) -> Source | None:
    """Add the records to `head` one by one, until a source knows them."""
    held = 0
    for record in records:
        if held > _MOST_HELD:
            head.records = []
            held = 0
        head.records += objects_in(record) or _salvaged_objects(record)
        held += len(record)
        source = _recognised(head)
        if source:
            return source
    return None


def _salvaged_objects(line: bytes) -> list[dict[str, Any]]:
    """Decode a line that holds several records, or starts with a torn one."""
    parts = (part for _, part in jsontext.salvage(line) if part)
    return [found for part in islice(parts, _MOST_RECORDS) for found in objects_in(part)]


def _has_blanks(block: bytes) -> bool:
    """Whether `_BLANKS` may match.

    This is far quicker than the regex, and every new file comes through here.
    """
    # Every 32nd byte is enough to rule out a long run.
    return b" " * 31 in block[::32].replace(b"\n", b" ")


def _shortened(blanks: re.Match[bytes]) -> bytes:
    return b"\n" if b"\n" in blanks[0] else b" "  # With no line end, they may be inside a string.


def _looks_like_json(data: bytes) -> bool:
    """Whether it starts with an object, or most of its lines do.

    A page that only quotes a record does not pass.
    """
    if data[257:262] == b"ustar":  # A tar file holds other files beside its transcripts.
        return False
    if data.removeprefix(codecs.BOM_UTF8).lstrip(b"[ \t\r\n\0")[:1] in (b"{", b""):
        return True
    if _STRAY_VALUES_THEN_OBJECT.match(data):
        return True
    lines = [line for line in data[: 64 << 10].splitlines() if line.strip()]
    return 2 * sum(line.startswith(b'{"') for line in lines) >= len(lines)
