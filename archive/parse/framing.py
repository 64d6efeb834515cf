"""Splitting a stream of bytes into records, in bounded memory.

A framer yields (start, end, data). `data` is a record, a Fault, or None for bytes that hold nothing.
Parsing can stop after any frame and resume at its `end`.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from threadkeep.archive.parse.jsontext import MALFORMED, OBJECT_START, TRUNCATED, value_end

Shape = Literal["lines", "array", "values"]
GAP = re.compile(rb"(?:[\s,\[\]]++|\xef\xbb\xbf)*+")
_READ_AHEAD = 1 << 20
SNIFF_BYTES = 1024  # Enough to tell a file's encoding and shape.


class Fault(NamedTuple):
    kind: str
    detail: str


Frame = tuple[int, int, bytes | Fault | None]


class Framer:
    """Its two flags are saved with the cursor."""

    def __init__(self, cap: int, lost: bool = False, closed: bool = False) -> None:
        self.cap = cap
        self.lost = lost  # Passing over a record that was too long or broken.
        self.closed = closed  # The last thing seen was the end of an array.
        self._oversized = Fault("oversized_record", f"Longer than max_record_bytes ({cap}); its raw bytes are kept.")

    def lines(self, blocks: Iterable[bytes], offset: int) -> Iterator[Frame]:
        parts: list[bytes] = []  # The line so far. It starts at `offset`.
        held = 0
        for block in blocks:
            *whole, rest = [block] if not held and not self.lost and block.isspace() else block.split(b"\n")
            for line in whole:
                if held:
                    line, parts, held = b"".join([*parts, line]), [], 0
                start, offset = offset, offset + len(line) + 1
                if self.lost:
                    self.lost = False
                    yield start, offset, None
                elif not line or line.isspace():
                    yield start, offset, None
                else:
                    yield start, offset, line if len(line) <= self.cap else self._oversized
            if not held and (self.lost or rest.isspace()):
                # White space after the last newline stays with the line that it starts, as in any other block.
                passed = len(rest) if self.lost or len(rest) > self.cap else rest.rfind(b"\n") + 1
                start, offset, rest = offset, offset + passed, rest[passed:]
                yield start, offset, None
            parts.append(rest)
            held += len(rest)
            if held > self.cap:
                self.lost = not all(part.isspace() for part in parts if part)
                start, offset, parts, held = offset, offset + held, [], 0
                yield start, offset, self._oversized if self.lost else None
        line = b"".join(parts)
        if line.rstrip().endswith(b"}") and _is_whole(line):
            yield offset, offset + held, line

    def values(
        self, blocks: Iterable[bytes], offset: int, is_array: bool, is_record: Callable[[bytes], bool]
    ) -> Iterator[Frame]:
        """The objects of an array, or indented objects one after another.

        After a bad one, objects are passed over until `is_record` knows one: the rest were its insides.
        """
        blocks = iter(blocks)
        buffer, at, ended = b"", 0, False
        while True:
            start = self._next_value(buffer, at)
            if gap := buffer[at:start].rstrip():
                self.closed = gap.endswith(b"]")
            end = TRUNCATED if start == len(buffer) else value_end(buffer, start) if buffer[start] == 123 else MALFORMED
            if end == TRUNCATED and len(buffer) - start <= self.cap:
                if ended:
                    break
                if start > at:
                    yield offset + at, offset + start, None
                buffer, offset, at = buffer[start:], offset + start, 0
                more = take(blocks, min(max(len(buffer), _READ_AHEAD), self.cap))
                buffer, ended = buffer + more, not more
            elif end < 0 or end - start > self.cap:
                fault = Fault("bad_json", "Not a JSON object.") if end == MALFORMED else self._oversized
                was_lost, self.lost, at = self.lost, True, max(end, start + 1)
                yield offset + start, offset + at, None if was_lost else fault
            else:
                data, at, self.closed = buffer[start:end], end, False
                self.lost = self.lost and not is_record(data)
                yield offset + start, offset + end, None if self.lost else data
        if not self.lost and (start < len(buffer) or (is_array and not self.closed)):
            yield offset + start, offset + start, Fault("truncated", "The file ends before its JSON does.")

    def _next_value(self, buffer: bytes, at: int) -> int:
        if not self.lost:
            return GAP.match(buffer, at).end()  # type: ignore[union-attr]
        if found := OBJECT_START.search(buffer, at):
            return found.start()
        brace = buffer.rfind(b"{", at)  # It may prove to start an object once more is read.
        return brace if brace >= 0 and not buffer[brace + 1 :].strip() else len(buffer)

    def whole(self, blocks: Iterable[bytes], offset: int) -> Iterator[Frame]:
        data = take(iter(blocks), self.cap + 1)
        yield offset, offset + len(data), data if len(data) <= self.cap else self._oversized


def _is_whole(line: bytes) -> bool:
    """Whether a last line with no newline is one or more whole records, and not one still being written."""
    at = GAP.match(line).end()  # type: ignore[union-attr]
    while 0 <= at < len(line):
        at = value_end(line, at)
    return at != TRUNCATED


def take(blocks: Iterator[bytes], size: int) -> bytes:
    """Whole blocks, until they hold at least `size` bytes."""
    parts = []
    while size > 0 and (block := next(blocks, None)) is not None:
        parts.append(block)
        size -= len(block)
    return b"".join(parts)


def shape_of(head: bytes) -> Shape:
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"["):
        return "array"
    return "values" if re.match(rb'\{[ \t]*\r?\n\s*"', start) else "lines"


def encoding_of(head: bytes) -> str | None:
    """None for UTF-8, which is read as it is."""
    encoding = json.detect_encoding(head[:4] if head[:4].strip(b"\0") else b"")
    return None if encoding.startswith("utf-8") else encoding


def as_utf8(blocks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    if encoding is None:
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for block in blocks:
        yield decoder.decode(block).encode()
