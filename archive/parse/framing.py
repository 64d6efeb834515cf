"""Splitting a stream of bytes into records, in bounded memory.

A framer yields (start, end, data). `data` is a record, a Fault, or None for bytes that hold
nothing. Parsing can stop after any frame and resume at its `end`.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from .. import jsontext
from ..jsontext import MALFORMED, OBJECT_START, TOO_DEEP, TRUNCATED, Nesting, value_end

Shape = Literal["lines", "array", "values"]
GAP = re.compile(rb"(?:[\s,\[\]]++|\xef\xbb\xbf)*+")
# What reading a record of an unexpected shape raises. msgspec's and Unicode's errors are
# ValueErrors.
RECORD_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_READ_AHEAD = 1 << 20
SNIFF_BYTES = 1024  # Enough to tell a file's encoding and shape.


class Fault(NamedTuple):
    kind: str
    detail: str


Frame = tuple[int, int, bytes | Fault | None]


NESTED_TOO_DEEP = Fault("too_deep", f"JSON nested more than {jsontext.MAX_DEPTH} levels deep.")


def oversized(cap: int) -> Fault:
    return Fault("oversized_record", f"Longer than max_record_bytes ({cap}); its raw bytes are kept.")


class Framer(msgspec.Struct, array_like=True):
    """Splits a file into frames.

    Its fields are saved with the cursor, so that it can go on later.
    """

    cap: int
    lost: bool = False  # Passing over a line that was too long, or a value that was broken.
    closed: bool = False  # The last thing seen was the end of an array.
    # Passing over a value that was too long or too deep.
    inside: Nesting = msgspec.field(default_factory=Nesting)

    def lines(self, blocks: Iterable[bytes], offset: int) -> Iterator[Frame]:
        """Yield a frame for each line.

        A last line with no newline counts only as far as it is whole JSON.
        """
        parts: list[bytes] = []  # The line so far. It starts at `offset`.
        held = 0
        for block in blocks:
            if block.isspace() and not self.lost and b"\n" in block and all(map(bytes.isspace, parts)):
                blank = block.rfind(b"\n") + 1
                offset += held + blank
                block = block[blank:]
                parts = []
                held = 0
            at = 0
            while (end := block.find(b"\n", at)) >= 0:  # Several times quicker than split.
                line = block[at:end]
                at = end + 1
                if held:
                    line = b"".join([*parts, line])
                    parts = []
                    held = 0
                start = offset
                size = len(line)
                offset += size + 1
                if self.lost:
                    self.lost = False
                elif size and not line.isspace():
                    if size > self.cap:  # The blanks that `forget` leaves before a record do not count.
                        line = line.lstrip()
                        start += size - len(line)
                    yield start, offset, line if len(line) <= self.cap else oversized(self.cap)
            rest = block[at:]
            if self.lost:
                offset += len(rest)
            elif rest:
                parts.append(rest)
                held += len(rest)
            if held > self.cap:
                self.lost = not all(map(bytes.isspace, parts))
                start = offset
                offset += held
                parts = []
                held = 0
                yield start, offset, oversized(self.cap) if self.lost else None
            yield offset, offset, None  # The cursor moves over what held nothing.
        line = b"".join(parts)
        length = jsontext.finished_length(line)
        if length:
            yield offset, offset + length, line[:length]

    def values(
        self, blocks: Iterable[bytes], offset: int, is_array: bool, is_record: Callable[[bytes], bool]
    ) -> Iterator[Frame]:
        """Yield the objects of an array, or indented objects one after another.

        After a broken one, objects are passed over until `is_record` knows one: the rest were its
        insides.
        """
        blocks = iter(blocks)
        buffer = b""  # It starts at `offset`.
        at = 0
        ended = False
        while True:
            start, end = self._next_value(buffer, at)
            if end == TRUNCATED and len(buffer) - start <= self.cap:
                yield offset + at, offset + start, None
                if ended:
                    break
                buffer = buffer[start:]
                offset += start
                at = 0
                # The buffer doubles, so a long value is scanned only a few times.
                wanted = min(max(len(buffer), _READ_AHEAD), self.cap + 1 - len(buffer))
                more = take(blocks, wanted)
                buffer += more
                ended = not more
            elif end in (TRUNCATED, TOO_DEEP):
                self.inside = Nesting(depth=1)
                at = start + 1
                yield offset + start, offset + at, NESTED_TOO_DEEP if end == TOO_DEEP else oversized(self.cap)
            elif end == MALFORMED:
                fault = None if self.lost else Fault("bad_json", "Not a JSON object.")
                self.lost = True
                at = start + 1
                yield offset + start, offset + at, fault
            else:
                data = buffer[start:end]
                at = end
                self.lost = self.lost and not is_record(data)
                yield offset + start, offset + end, None if self.lost else data
        is_unfinished = start < len(buffer) or self.inside.depth or (is_array and not self.closed)
        if is_unfinished and not self.lost:
            yield offset + start, offset + start, Fault("truncated", "The file ends before its JSON does.")

    def _next_value(self, buffer: bytes, at: int) -> tuple[int, int]:
        """Return the next value's start and its `value_end`.

        Bytes past the cap must not change the answer.
        """
        if self.inside.depth:
            at = self.inside.walk(buffer, at)
            if self.inside.depth:
                return at, TRUNCATED
        start = _next_object(buffer, at) if self.lost else jsontext.end_of(GAP, buffer, at)
        passed = buffer[at : start + 1].rstrip()
        if passed:
            self.closed = passed.endswith(b"]")
        if start == len(buffer):
            return start, TRUNCATED
        if buffer[start] != ord("{"):
            return start, MALFORMED
        return start, value_end(buffer, start, start + self.cap)

    def whole(self, blocks: Iterable[bytes], offset: int) -> Iterator[Frame]:
        """Yield the whole file as one frame."""
        data = take(iter(blocks), self.cap + 1)
        yield offset, offset + len(data), data if len(data) <= self.cap else oversized(self.cap)


def _next_object(buffer: bytes, at: int) -> int:
    """Return where the next object starts, or the buffer's length if none does."""
    found = OBJECT_START.search(buffer, at)
    if found:
        return found.start()
    brace = buffer.rfind(b"{", at)
    # It may prove to start an object once more is read.
    if brace >= 0 and not buffer[brace + 1 :].strip():
        return brace
    return len(buffer)


def take(blocks: Iterator[bytes], size: int) -> bytes:
    """Join whole blocks, until they hold at least `size` bytes."""
    parts = []
    while size > 0:
        block = next(blocks, None)
        if block is None:
            break
        parts.append(block)
        size -= len(block)
    return b"".join(parts)


def shape_of(head: bytes) -> Shape:
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"["):
        return "array"
    return "values" if re.match(rb'\{[ \t]*\r?\n\s*"', start) else "lines"


def encoding_of(head: bytes) -> str | None:
    """Detect a file's encoding. Returns None for UTF-8, which is read as it is."""
    encoding = json.detect_encoding(head[:4] if head[:4].strip(b"\0") else b"")
    return None if encoding.startswith("utf-8") else encoding


def as_utf8(blocks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    if encoding is None:
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for block in blocks:
        yield decoder.decode(block).encode()
