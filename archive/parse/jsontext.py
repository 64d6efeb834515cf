"""JSON as tools really write it: torn, glued together, or with characters that strict decoders refuse."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

MAX_DEPTH = 500
TRUNCATED, MALFORMED = -1, -2
OBJECT_START = re.compile(rb'\{\s*"')

_skip_value = msgspec.json.Decoder(msgspec.Raw).decode
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_SALVAGE_TRIES = 10_000


def value_end(buffer: bytes, start: int) -> int:
    """Where the value at `start` ends, give or take white space after it; or TRUNCATED or MALFORMED."""
    try:
        _skip_value(memoryview(buffer)[start:])
    except msgspec.DecodeError as error:
        # msgspec skips at memory speed, and says where the value ended only in this message.
        if trailing := _TRAILING.search(str(error)):
            return start + int(trailing[1]) - 1
        return _lenient_end(buffer, start)
    except RecursionError:
        return MALFORMED
    return len(buffer)


def _lenient_end(buffer: bytes, start: int) -> int:
    size = 1 << 14
    while True:  # A window that doubles keeps the cost in step with the value, not with the buffer.
        text = buffer[start : start + size].decode("latin-1")
        try:
            return start + _lenient.raw_decode(text)[1]
        except json.JSONDecodeError as error:
            if not error.msg.startswith("Unterminated") and error.pos < len(text) - 12:
                return MALFORMED
        except (RecursionError, ValueError):
            return MALFORMED
        if start + size >= len(buffer):
            return TRUNCATED
        size *= 4


def loads(data: bytes) -> Any:
    """Raises ValueError or RecursionError for what is not one JSON value."""
    return _lenient.decode(data.decode("utf-8", "replace"))


def mend(data: bytes) -> bytes:
    """Strict JSON with the same content. Each invalid byte or lone surrogate becomes U+FFFD."""
    return _SURROGATE.sub("\ufffd", json.dumps(loads(data), ensure_ascii=False)).encode()


def is_too_deep(data: bytes) -> bool:
    depth = 0
    for token in re.finditer(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])', data):
        depth += (token.lastindex == 1) - (token.lastindex == 2)
        if depth > MAX_DEPTH:
            return True
    return False


def salvage(line: bytes) -> Iterator[tuple[int, bytes | None]]:
    """The whole objects in a line that is not one value, by offset. None stands for a torn stretch."""
    line, start = line.rstrip(), 0
    while (found := OBJECT_START.search(line, start)) and not line[start : found.start()].strip(b" \t\r\0\xef\xbb\xbf"):
        if (end := value_end(line, found.start())) < 0:
            break
        yield found.start(), line[found.start() : end]
        start = end
    if not line[start:].strip(b" \t\r\0"):
        return
    yield start, None
    for found in islice(OBJECT_START.finditer(line, start + 1), _MAX_SALVAGE_TRIES):
        if value_end(line, found.start()) == len(line):
            yield found.start(), line[found.start() :]
            return
