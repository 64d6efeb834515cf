"""JSON as tools really write it: torn, glued together, or with characters that strict decoders
refuse.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec

MAX_DEPTH = 500
# What `value_end` gives in place of an offset.
TRUNCATED = -1
MALFORMED = -2
TOO_DEEP = -3
OBJECT_START = re.compile(rb'\{\s*"')

_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(rb"\s*")
_JSON_SPACE = re.compile(rb"[ \t\r\n]*")
_FILLER = re.compile(rb"(?:[\s\0,\x1a\x1e]++|\xef\xbb\xbf)*+")  # A crash can leave a run of NULs.
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.S)
_UP_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.S)
# An object's first key, and its second where the first value is a plain one.
_OPENING = re.compile(
    rb"""(?P<first> \{\s*"[^"]*" )
         (?: \s*:\s* (?:"(?:[^"\\]++|\\.)*+"|[\w.+-]++) \s*, (?P<second> \s*"[^"]*" ) )?""",
    re.X,
)
# A surrogate pair. An error this near the end may only mean that the rest is to come.
_LONGEST_TOKEN = 12
_MOST_BROKEN_OBJECTS = 10_000
_FIRST_WINDOW = 1 << 10
# Searching for bytes is so much quicker than scanning JSON that it may go this far ahead.
_SEARCH_REACH = 256
_MOST_GUESSES = 4


def _finite_or_none(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


_skip_value = msgspec.json.Decoder(msgspec.Raw).decode
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None, parse_float=_finite_or_none)
# Its values are thrown away.
_scanner = json.JSONDecoder(strict=False, parse_int=len, parse_float=len)


def end_of(pattern: re.Pattern[bytes], data: bytes | memoryview, start: int) -> int:
    """Return where the pattern's match at `start` ends, or `start` if there is none."""
    found = pattern.match(data, start)
    return found.end() if found else start


def value_end(buffer: bytes, start: int, stop: int | None = None) -> int:
    """Return where the value at `start` ends, with the white space after it; or TRUNCATED,
    MALFORMED or TOO_DEEP.

    The standard library's scanner finds the end, but slowly. msgspec is many times quicker, but
    only says whether some bytes are one whole value. So for a long value we guess the end, and
    msgspec checks the guess.
    """
    view = memoryview(buffer)[start:stop]
    stop = start + len(view)
    # It grows, which keeps the cost in step with the value, not with the buffer.
    window = _FIRST_WINDOW
    while True:
        length = _scanned_length(view[:window])
        if length >= 0:
            return start + end_of(_JSON_SPACE, view, length)
        if length != TRUNCATED or window >= len(view):
            return length
        reach = min(start + window * _SEARCH_REACH, stop)
        for end in islice(_likely_ends(buffer, start, reach), _MOST_GUESSES):
            if _strict_error(view[: end - start]) is None:
                return start + end_of(_JSON_SPACE, view, end - start)
        if reach == stop and _is_cut_short(view):
            return TRUNCATED
        window *= 4


def _scanned_length(view: memoryview) -> int:
    """Return the length of the value that `view` starts with, or TRUNCATED, MALFORMED or TOO_DEEP."""
    text = str(view, "latin-1")
    try:
        return _scanner.raw_decode(text, end_of(_JSON_SPACE, view, 0))[1]
    except json.JSONDecodeError as error:
        is_at_end = error.msg.startswith("Unterminated") or error.pos >= len(text) - _LONGEST_TOKEN
        return TRUNCATED if is_at_end else MALFORMED
    except RecursionError:
        return TOO_DEEP


def _likely_ends(buffer: bytes, start: int, stop: int) -> Iterator[int]:
    """Yield where the object at `start` may end: before each object that opens with the same keys,
    or at `stop`.
    """
    opening = _OPENING.match(buffer, start, stop)
    if opening is None:
        return
    at = buffer.find(opening["first"], start + 1, stop)
    while at >= 0:
        other = _OPENING.match(buffer, at, stop)
        if other and other["second"] == opening["second"]:
            yield from _end_just_before(buffer, start, at)
        at = buffer.find(opening["first"], at + 1, stop)
    yield from _end_just_before(buffer, start, stop)


def _end_just_before(buffer: bytes, start: int, at: int) -> Iterator[int]:
    """Yield the end of the last closing brace, if only separators lie between it and `at`."""
    brace = buffer.rfind(b"}", max(start, at - _FIRST_WINDOW), at)
    if brace >= 0 and not buffer[brace + 1 : at].strip(b" \t\r\n,]"):
        yield brace + 1


def _strict_error(data: bytes | memoryview) -> tuple[object, ...] | None:
    """Return what msgspec has against the data, or None if it is one whole value."""
    try:
        _skip_value(data)
    except (msgspec.DecodeError, RecursionError) as error:
        return error.args
    return None


def _is_cut_short(view: memoryview) -> bool:
    """Whether msgspec treats this as it does a value that we know to be cut short.

    If not, the scanner decides.
    """
    if b"\\u" in bytes(view[-_LONGEST_TOKEN:]):  # It takes a lone surrogate for half of a pair.
        return False
    return _strict_error(view) == _strict_error(b'{"cut') != _strict_error(b"{broken}")


def loads(data: bytes) -> Any:
    """Decode leniently. Raises ValueError or RecursionError for what is not one JSON value."""
    return _lenient.decode(data.decode("utf-8", "replace"))


def mend(data: bytes) -> bytes:
    """Return strict JSON with the same content.

    Each invalid byte or lone surrogate becomes U+FFFD.
    """
    return _SURROGATE.sub("\ufffd", json.dumps(loads(data), ensure_ascii=False)).encode()


class Nesting(msgspec.Struct, array_like=True):
    """A place inside a value, for walking through one that is too large to hold."""

    depth: int = 0
    quoted: bool = False

    def walk(self, data: bytes, at: int, deepest: float = math.inf) -> int:
        """Go on until the value closes, it gets deeper than `deepest`, or `data` runs out.

        Returns how far.
        """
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
    """Yield the start and the `value_end` of each object that is not inside a whole one."""
    at = 0
    broken = 0
    while broken < _MOST_BROKEN_OBJECTS:
        found = OBJECT_START.search(line, at)
        if found is None:
            return
        end = value_end(line, found.start())
        if end < 0:
            yield found.start(), end
            broken += 1
            at = found.start() + 1
        else:
            yield found.start(), end_of(_SPACE, line, end)
            at = end


def finished_length(line: bytes) -> int:
    """Return how much of a last line with no newline is whole records, and not one still being
    written.
    """
    done = 0
    next_start = 0
    for start, end in _objects(line):
        if end in (TRUNCATED, TOO_DEEP):
            break
        next_start = end_of(_FILLER, line, next_start)
        if end == len(line) or (end > 0 and start == next_start):
            done = end
            next_start = end
    return done


def _first_key(data: bytes) -> bytes:
    return data.partition(b":")[0]


def salvage(line: bytes, is_record: Callable[[bytes], bool] = bool) -> Iterator[tuple[int, bytes | None]]:
    """Yield the whole objects in a line that is not one value, by offset.

    None stands for a torn stretch.
    """
    at = end_of(_FILLER, line, 0)
    for start, end in _objects(line):
        if end < 0:
            continue
        if start > at:
            if line[end : end + 1] not in (b"", b"{", b"\0"):
                continue
            # Where the torn record could go on with this object, it may be that record's inside.
            same_first_key = _first_key(line[at:start]) == _first_key(line[start:end])
            could_be_inside = value_end(line, at, end) == TRUNCATED
            if could_be_inside and not same_first_key and not is_record(line[start:end]):
                continue
            yield at, None
        yield start, line[start:end]
        at = end_of(_FILLER, line, end)
    if at < len(line):
        yield at, None
