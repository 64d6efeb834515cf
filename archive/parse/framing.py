"""Splitting a stream of bytes into records, in bounded memory.

A framer yields (start, end, data). `data` is a record, a Fault, or None for bytes that hold nothing.
Parsing can stop after any frame and resume at its `end`.
"""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from .. import jsontext
from ..jsontext import MALFORMED, OBJECT_START, TOO_DEEP, TRUNCATED, Nesting, value_end

Shape = Literal["lines", "array", "values"]
GAP = re.compile(rb"(?:[\s,\[\]]++|\xef\xbb\xbf)*+")
# What reading a record of an unexpected shape raises. msgspec's and Unicode's errors are ValueErrors.
RECORD_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_READ_AHEAD = 1 << 20
SNIFF_BYTES = 1024  # Enough to tell a file's encoding and shape.


class Fault(NamedTuple):
    kind: str
    detail: str


Frame = tuple[int, int, bytes | Fault | None]


NESTED_TOO_DEEP = Fault("too_deep", f"JSON nested more than {jsontext.MAX_DEPTH} levels deep.")


class Framer(msgspec.Struct, array_like=True):
    """It is saved with the cursor."""

    cap: int
    lost: bool = False  # Passing over a line that was too long, or a value that was broken.
    closed: bool = False  # The last thing seen was the end of an array.
    inside: Nesting = msgspec.field(default_factory=Nesting)  # Passing over a value that was too long or too deep.

    @property
    def _oversized(self) -> Fault:
        return Fault("oversized_record", f"Longer than max_record_bytes ({self.cap}); its raw bytes are kept.")

    def lines(self, blocks: Iterable[bytes], offset: int) -> Iterator[Frame]:
        parts: list[bytes] = []  # The line so far. It starts at `offset`.
        held = 0
        for block in blocks:
            if block.isspace() and not self.lost and b"\n" in block and all(map(bytes.isspace, parts)):
                blank = block.rfind(b"\n") + 1
                offset, block, parts, held = offset + held + blank, block[blank:], [], 0
            whole = io.BytesIO(block).readlines()  # Several times quicker than split.
            rest = whole.pop() if whole and not block.endswith(b"\n") else b""
            for line in whole:
                if held:
                    line, parts, held = b"".join([*parts, line]), [], 0
                start, offset = offset, offset + len(line)
                if self.lost:
                    self.lost = False
                elif not line.isspace():
                    yield start, offset, line[:-1] if len(line) <= self.cap + 1 else self._oversized
            if self.lost:
                offset += len(rest)
            elif rest:
                parts.append(rest)
                held += len(rest)
            if held > self.cap:
                self.lost = not all(map(bytes.isspace, parts))
                start, offset, parts, held = offset, offset + held, [], 0
                yield start, offset, self._oversized if self.lost else None
            yield offset, offset, None  # The cursor moves over what held nothing.
        line = b"".join(parts)
        if length := jsontext.finished_length(line):
            yield offset, offset + length, line[:length]

    def values(
        self, blocks: Iterable[bytes], offset: int, is_array: bool, is_record: Callable[[bytes], bool]
    ) -> Iterator[Frame]:
        """The objects of an array, or indented objects one after another.

        After a broken one, objects are passed over until `is_record` knows one: the rest were its insides.
        """
        blocks = iter(blocks)
        buffer, at, ended = b"", 0, False
        while True:
            start, end = self._next_value(buffer, at)
            if end == TRUNCATED and len(buffer) - start <= self.cap:
                yield offset + at, offset + start, None
                if ended:
                    break
                buffer, offset, at = buffer[start:], offset + start, 0
                more = take(blocks, min(max(len(buffer), _READ_AHEAD), self.cap + 1 - len(buffer)))
                buffer, ended = buffer + more, not more
            elif end in (TRUNCATED, TOO_DEEP):
                self.inside, at = Nesting(depth=1), start + 1
                yield offset + start, offset + at, NESTED_TOO_DEEP if end == TOO_DEEP else self._oversized
            elif end == MALFORMED:
                was_lost, self.lost, at = self.lost, True, start + 1
                yield offset + start, offset + at, None if was_lost else Fault("bad_json", "Not a JSON object.")
            else:
                data, at = buffer[start:end], end
                self.lost = self.lost and not is_record(data)
                yield offset + start, offset + end, None if self.lost else data
        if not self.lost and (start < len(buffer) or self.inside.depth or (is_array and not self.closed)):
            yield offset + start, offset + start, Fault("truncated", "The file ends before its JSON does.")

    def _next_value(self, buffer: bytes, at: int) -> tuple[int, int]:
        """Its start, and its `value_end` within the cap: what lies past that must not change the verdict."""
        if self.inside.depth:
            at = self.inside.walk(buffer, at)
            if self.inside.depth:
                return at, TRUNCATED
        if not self.lost:
            start = jsontext.end_of(GAP, buffer, at)
        elif found := OBJECT_START.search(buffer, at):
            start = found.start()
        else:
            brace = buffer.rfind(b"{", at)  # It may prove to start an object once more is read.
            start = brace if brace >= 0 and not buffer[brace + 1 :].strip() else len(buffer)
        if seen := buffer[at : start + 1].rstrip():
            self.closed = seen.endswith(b"]")
        if start == len(buffer):
            return start, TRUNCATED
        return start, value_end(buffer, start, start + self.cap) if buffer[start] == ord("{") else MALFORMED

    def whole(self, blocks: Iterable[bytes], offset: int) -> Iterator[Frame]:
        data = take(iter(blocks), self.cap + 1)
        yield offset, offset + len(data), data if len(data) <= self.cap else self._oversized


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
