"""Splitting one large document into records at the marks that start them, in bounded memory."""

import re
from collections.abc import Iterable, Iterator

from .framing import Fault, Frame

_LONGEST_MARK = 256


def stretches(blocks: Iterable[bytes], starts: re.Pattern[bytes], most: int) -> Iterator[tuple[bytes, bool]]:
    """All the bytes, cut before each mark. True goes with a stretch that was cut short because it passed `most`."""
    held = bytearray()
    for block in blocks:
        searched, at = max(len(held) - _LONGEST_MARK, 1), 0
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
    """The last record's frame ends where it starts: if the file grows, that record is read again."""
    mark = re.compile(starts)
    frame: Frame | None = None
    for data, cut_short in stretches(blocks, mark, max(cap, _LONGEST_MARK)):
        if frame:
            yield frame
        record: bytes | Fault | None = data if mark.match(data) else None
        if record and (cut_short or len(data) > cap):
            record = Fault("oversized_record", f"Longer than max_record_bytes ({cap}); its raw bytes are kept.")
        frame, offset = (offset, offset + len(data), record), offset + len(data)
    if frame:
        yield frame[0], frame[0], frame[2]
