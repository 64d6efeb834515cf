"""Where a file is cut into pieces.

Any cut is correct; a good one lets later copies share pieces.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from ..jsontext import TRUNCATED, end_of, value_end
from ..parse.framing import GAP, Shape, take
from ..parse.splitter import stretches

_LOG_PIECE = 4 << 20  # A file that an agent reads twice is stored once, if both times are in one piece.
# A document is rewritten as it grows, and only its changed pieces are stored again.
_DOCUMENT_PIECE = 128 << 10
_SMALLEST_ARRAY_PIECE = 2 << 10
_LARGEST_ELEMENT = 64 << 20


def cut(blocks: Iterable[bytes], shape: Shape, starts: bytes | None = None) -> Iterator[bytes]:
    """Cut a file into pieces.

    `starts` is a regex for the start of a record, where its source has one.
    """
    if starts:
        return _by_content(blocks, re.compile(starts))
    if shape == "array":
        return _at_elements(iter(blocks))
    return _evenly(blocks, _LOG_PIECE if shape == "lines" else _DOCUMENT_PIECE)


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


def _by_content(blocks: Iterable[bytes], starts: re.Pattern[bytes]) -> Iterator[bytes]:
    """Cut after the records that their own hash picks, so that a change moves no cut but those
    beside it.
    """
    held: list[bytes] = []
    size = 0
    for record, _ in stretches(blocks, starts, _LOG_PIECE):
        held.append(record)
        size += len(record)
        if zlib.crc32(record) % _DOCUMENT_PIECE < len(record) or size >= _LOG_PIECE:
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
            at = end
            if at - cut_at >= _SMALLEST_ARRAY_PIECE:
                yield held[cut_at:at]
                cut_at = at
        held = held[cut_at:]
        if end != TRUNCATED or len(held) > _LARGEST_ELEMENT:
            break
    yield from _evenly(chain([held], blocks), _LOG_PIECE)
