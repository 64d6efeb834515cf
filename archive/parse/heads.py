"""Reading just enough of a file to tell what it is."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from .. import jsontext, sources
from ..sources.contract import Head, Source
from .framing import RECORD_ERRORS, Framer, as_utf8, encoding_of, shape_of, take

HEAD_BYTES = 256 << 10  # A Takeout page names its product only after 140 KB of styles.
_BLANKS = re.compile(rb"(?<![ \n])[ \n]{1024,}")
_MOST_RECORDS, _MOST_HELD = 64, 4 << 20


def portable(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/").removesuffix(".zst").removesuffix(".gz"))


def objects_in(data: bytes) -> list[dict[str, Any]]:
    try:
        data = data.removeprefix(codecs.BOM_UTF8)
        value = jsontext.loads(jsontext.mend(data) if re.search(rb"\\u[dD]", data) else data)
    except (ValueError, RecursionError):
        return []
    return [value] if isinstance(value, dict) else []


def is_record_of(source: Source, path: PurePosixPath, data: bytes) -> bool:
    with suppress(*RECORD_ERRORS):
        return source.detect(Head(path, data, objects_in(data)))
    return False


def _recognised(head: Head) -> Source | None:
    try:
        return sources.by_content(head)
    except RECORD_ERRORS:  # A record that trips a detector must not stop the run, or hide the records after it.
        head.records = head.records[:-1]
        return None


def identify(path: str, blocks: Iterable[bytes], cap: int) -> tuple[Source | None, Head]:
    """The file's format. It takes from `blocks` only until a record is recognised, or the first few are not."""
    blocks = iter(blocks)
    first = take(blocks, HEAD_BYTES)
    text = as_utf8(chain([first], blocks), encoding_of(first))
    # `forget` leaves blanks where records were, and they must not hide the first one that is left.
    text = (_BLANKS.sub(_shortened, block) if _has_blanks(block) else block for block in text)
    data = next((block for block in text if not block.isspace()), b"")
    data += take(text, HEAD_BYTES - len(data))
    head = Head(portable(path), re.sub(rb"\A[ \n]+", b"", data[:HEAD_BYTES]), [])
    if source := _recognised(head):
        return source, head
    if _looks_like_json(head.data):
        framer, rest = Framer(cap), chain([data], text)
        frames = framer.lines(rest, 0) if shape_of(data) == "lines" else framer.values(rest, 0, False, bool)
        held = 0
        for record in islice(filter(None, (record for _, _, record in frames)), _MOST_RECORDS):
            if not isinstance(record, bytes):
                continue
            if held > _MOST_HELD:
                head.records, held = [], 0
            # A line may hold several records, or start with a torn one.
            parts = (part for _, part in jsontext.salvage(record) if part)
            head.records += objects_in(record) or [o for part in islice(parts, _MOST_RECORDS) for o in objects_in(part)]
            held += len(record)
            if source := _recognised(head):
                return source, head
    return sources.by_path(head.path), head


def _has_blanks(block: bytes) -> bool:
    """Far quicker than the regex, and every new file comes through here."""
    return b" " * 64 in block and (b" " * 1024 in block or b" " * 64 + b"\n" in block)


def _shortened(blanks: re.Match[bytes]) -> bytes:
    return b"\n" if b"\n" in blanks[0] else b" "  # With no line end, they may be inside a string.


def _looks_like_json(data: bytes) -> bool:
    """It starts with an object, or most of its lines do: the first may be torn. A page that quotes a record is not."""
    if data[257:262] == b"ustar":  # A tar file holds other files beside its transcripts.
        return False
    if data.removeprefix(codecs.BOM_UTF8).lstrip(b"[ \t\r\n\0")[:1] in (b"{", b""):
        return True
    if re.match(rb'\s*\[\s*(?:(?:null|true|false|\d+|"[^"]*")\s*,\s*)+\{', data):  # Stray values, then records.
        return True
    lines = [line for line in data[: 64 << 10].splitlines() if line.strip()]
    return 2 * sum(line.startswith(b'{"') for line in lines) >= len(lines)
