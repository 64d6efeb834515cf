"""Splitting one large document into records at the marks that start them, in bounded memory."""

import re
from collections.abc import Iterable, Iterator

from .framing import Fault, Frame, oversized

_LONGEST_MARK = 256


def stretches(blocks: Iterable[bytes], starts: re.Pattern[bytes], most: int) -> Iterator[tuple[bytes, bool]]:
    """Yield all the bytes, cut before each mark.

    With each stretch comes whether it was cut for passing `most`.
    """
    held = bytearray()
    for block in blocks:
        searched = max(len(held) - _LONGEST_MARK, 1)
        at = 0
        held += block
        for start in [found.start() for found in starts.finditer(held, searched)]:
            yield bytes(held[at:start]), False
            at = start
        if len(held) - at > most + _LONGEST_MARK:
            yield bytes(held[at:-_LONGEST_MARK]), True
            at = len(held) - _LONGEST_MARK
        del held[:at]
    yield bytes(held), False


def frames(blocks: Iterable[bytes], offset: int, starts: bytes, cap: int) -> Iterator[Frame]:
    """Yield a frame for each record.

    The last ends where it starts: if the file grows, it is read again.
    """
    mark = re.compile(starts)
    frame: Frame | None = None
    for data, cut_short in stretches(blocks, mark, max(cap, _LONGEST_MARK)):
        if frame:
            yield frame
        record: bytes | Fault | None = data if mark.match(data) else None
        if record and (cut_short or len(data) > cap):
            record = oversized(cap)
        frame = (offset, offset + len(data), record)
        offset += len(data)
    if frame:
        start, _, record = frame
        yield start, start, record
