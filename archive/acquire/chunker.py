"""Where a file is cut into pieces.

Any cut is correct; a good one lets later copies share pieces.
"""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from ..jsontext import TRUNCATED, end_of, value_end
from ..parse.framing import GAP, Shape, take
from ..parse.splitter import stretches

_LOG_PIECE = 4 << 20  # A file that an agent reads twice is stored once, if both times are in one piece.
_EXPORT_PIECE = 128 << 10
# A document is rewritten as it grows, and only its changed pieces are stored again.
_DOCUMENT_PIECE = 16 << 10
_LARGEST_DOCUMENT_PIECE = 24 << 10
_LARGEST_DOCUMENT = 32 << 20  # A larger one is an export, which nothing rewrites.
_ARRAY_PIECE = 2 << 10
_OBJECT_END = re.compile(rb"\},")
_QUOTE = re.compile(rb'"(?<!\\")')
_LARGEST_ELEMENT = 64 << 20


def cut(blocks: Iterable[bytes], shape: Shape, starts: bytes | None = None) -> Iterator[bytes]:
    """Cut a file into pieces.

    `starts` is a regex for the start of a record, where its source has one.
    """
    blocks = iter(blocks)
    if starts:
        records = (record for record, _ in stretches(blocks, re.compile(starts), _LOG_PIECE))
        return _by_content(records, _EXPORT_PIECE, _LOG_PIECE)
    if shape == "array":
        return _at_elements(blocks)
    first = take(blocks, _LOG_PIECE)
    if shape == "values" or _is_one_line_of_json(first):
        return _cut_document(first + take(blocks, _LARGEST_DOCUMENT - len(first)), blocks)
    return cut_log(chain([first], blocks))


def cut_log(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut a file that only grows, or what was appended to one."""
    return _evenly(blocks, _LOG_PIECE)


def _is_one_line_of_json(data: bytes) -> bool:
    return data.startswith((b"{", codecs.BOM_UTF8 + b"{")) and data.find(b"\n") in (-1, len(data) - 1)


def _cut_document(first: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    if len(first) >= _LARGEST_DOCUMENT:
        return _evenly(chain([first], rest), _EXPORT_PIECE)
    return _by_content(_parts_of_document(first), _DOCUMENT_PIECE, _LARGEST_DOCUMENT_PIECE)


def _parts_of_document(data: bytes) -> Iterator[bytes]:
    """Split JSON between objects, and a long object between its strings."""
    for part, _ in stretches([data], _OBJECT_END, len(data)):
        if len(part) <= _DOCUMENT_PIECE:
            yield part
        else:
            yield from (smaller for smaller, _ in stretches([part], _QUOTE, len(part)))


def _evenly(blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    blocks = iter(blocks)
    held = b""
    while more := take(blocks, size - len(held)):
        held += more
        whole = len(held) - len(held) % size
        yield from (held[at : at + size] for at in range(0, whole, size))
        held = held[whole:]
    if held:
        yield held


def _ends_piece(part: bytes, usual_size: int) -> bool:
    """Whether to cut after this part. Its own hash decides, so a change moves no cut but those beside it."""
    return len(part) >= usual_size or zlib.crc32(part) % usual_size < len(part)


def _by_content(parts: Iterable[bytes], usual_size: int, largest_size: int) -> Iterator[bytes]:
    """Join parts into pieces."""
    held: list[bytes] = []
    size = 0
    for part in parts:
        if size and size + len(part) > largest_size:
            yield b"".join(held)
            held = []
            size = 0
        held.append(part)
        size += len(part)
        if _ends_piece(part, usual_size):
            yield b"".join(held)
            held = []
            size = 0
    if size:
        yield b"".join(held)


def _at_elements(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut a piece for each chat, so that next month's export adds only the chats that changed."""
    held = b""
    while block := take(blocks, len(held) + 1):
        held += block
        cut_at = 0
        at = 0
        while True:
            end = value_end(held, end_of(GAP, held, at))
            if end < 0:
                break
            while held[end - 1] in b" \t\r\n":  # The last element loses this when another follows it.
                end -= 1
            if cut_at < at and end - cut_at > _LARGEST_DOCUMENT_PIECE:
                yield held[cut_at:at]
                cut_at = at
            if end - at >= _ARRAY_PIECE or _ends_piece(held[at:end], _ARRAY_PIECE):
                yield held[cut_at:end]
                cut_at = end
            at = end
        held = held[cut_at:]
        if end != TRUNCATED or len(held) > _LARGEST_ELEMENT:
            break
    yield from cut_log(chain([held], blocks))
