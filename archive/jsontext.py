"""JSON as tools really write it: torn, glued together, or with characters that strict decoders refuse."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

MAX_DEPTH = 500
TRUNCATED, MALFORMED, TOO_DEEP = -1, -2, -3
OBJECT_START = re.compile(rb'\{\s*"')

_skip_value = msgspec.json.Decoder(msgspec.Raw).decode
_lenient = json.JSONDecoder(
    strict=False, parse_constant=lambda _: None, parse_float=lambda text: x if math.isfinite(x := float(text)) else None
)
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(rb"\s*")
_FILLER = re.compile(rb"(?:[\s\0,\x1a\x1e]++|\xef\xbb\xbf)*+")  # A crash can leave a run of NULs.
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.S)
_UP_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.S)
_LONGEST_TOKEN = 12  # A surrogate pair. An error this near the end may only mean that the rest is to come.
_MOST_BROKEN_OBJECTS = 10_000


def end_of(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    found = pattern.match(data, start)
    return found.end() if found else start


def value_end(buffer: bytes, start: int, stop: int | None = None) -> int:
    """Where the value at `start` ends, give or take white space after it; or TRUNCATED, MALFORMED or TOO_DEEP."""
    view = memoryview(buffer)[start:stop]
    try:
        _skip_value(view)
    except msgspec.DecodeError as error:
        # msgspec skips at memory speed, and says where the value ended only in this message.
        if trailing := _TRAILING.search(str(error)):
            return start + int(trailing[1]) - 1
        if "truncated" in str(error) and b"\\u" not in bytes(view[-_LONGEST_TOKEN:]):
            return TRUNCATED
        return end if (end := _lenient_length(view)) < 0 else start + end
    except RecursionError:
        return TOO_DEEP
    return start + len(view)


def _lenient_length(view: memoryview) -> int:
    size = 1 << 10
    while True:  # A window that grows keeps the cost in step with the value, not with the buffer.
        text = str(view[:size], "latin-1")
        try:
            return _lenient.raw_decode(text)[1]
        except json.JSONDecodeError as error:
            if not error.msg.startswith("Unterminated") and error.pos < len(text) - _LONGEST_TOKEN:
                return MALFORMED
        except RecursionError:
            return TOO_DEEP
        except ValueError:
            return MALFORMED
        if size >= len(view):
            return TRUNCATED
        size *= 4


def loads(data: bytes) -> Any:
    """Raises ValueError or RecursionError for what is not one JSON value."""
    return _lenient.decode(data.decode("utf-8", "replace"))


def mend(data: bytes) -> bytes:
    """Strict JSON with the same content. Each invalid byte or lone surrogate becomes U+FFFD."""
    return _SURROGATE.sub("\ufffd", json.dumps(loads(data), ensure_ascii=False)).encode()


class Nesting(msgspec.Struct, array_like=True):
    """A place inside a value, for walking through one that is too large to hold."""

    depth: int = 0
    quoted: bool = False

    def walk(self, data: bytes, at: int, deepest: float = math.inf) -> int:
        """Go on until the value closes, it gets deeper than `deepest`, or `data` runs out. Returns how far."""
        while True:
            at = end_of(_REST_OF_STRING if self.quoted else _UP_TO_BRACKET, data, at)
            if at == len(data) or data[at] == ord("\\"):
                return at
            at += 1
            if data[at - 1] == ord('"'):
                self.quoted = not self.quoted
                continue
            self.depth += 1 if data[at - 1] in b"[{" else -1
            if not 0 < self.depth <= deepest:
                return at


def is_too_deep(data: bytes) -> bool:
    nesting = Nesting()
    nesting.walk(data, 0, MAX_DEPTH)
    return nesting.depth > MAX_DEPTH


def _objects(line: bytes) -> Iterator[tuple[int, int]]:
    """The start and the `value_end` of each object that is not inside a whole one."""
    at = broken = 0
    while broken < _MOST_BROKEN_OBJECTS and (found := OBJECT_START.search(line, at)):
        end = value_end(line, found.start())
        yield found.start(), end if end < 0 else end_of(_SPACE, line, end)
        at, broken = max(end, found.start() + 1), broken + (end < 0)


def finished_length(line: bytes) -> int:
    """How much of a last line with no newline is whole records, and not one still being written."""
    done = next_start = 0
    for start, end in _objects(line):
        if end in (TRUNCATED, TOO_DEEP):
            break
        next_start = end_of(_FILLER, line, next_start)
        if end == len(line) or (end > 0 and start == next_start):
            done = next_start = end
    return done


def salvage(line: bytes, is_record: Callable[[bytes], bool] = bool) -> Iterator[tuple[int, bytes | None]]:
    """The whole objects in a line that is not one value, by offset. None stands for a torn stretch."""
    at = end_of(_FILLER, line, 0)
    for start, end in _objects(line):
        if end < 0:
            continue
        if start > at:
            if line[end : end + 1] not in (b"", b"{", b"\0"):
                continue
            # Where the torn record could go on with this object, it may be that record's inside.
            same_first_key = line[at:start].partition(b":")[0] == line[start:end].partition(b":")[0]
            if value_end(line, at, end) == TRUNCATED and not same_first_key and not is_record(line[start:end]):
                continue
            yield at, None
        yield start, line[start:end]
        at = end_of(_FILLER, line, end)
    if at < len(line):
        yield at, None
