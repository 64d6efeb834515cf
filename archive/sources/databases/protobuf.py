"""Reading Protocol Buffers without their schema: the fields of a message, by number."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_VARINT = 0
_BYTES = 2
_FIXED_SIZES = {1: 8, 5: 4}
# Text has none of these, and an encoded message almost always does. A message may also start with a line feed.
_NOT_TEXT = re.compile(rb"\A\n|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]")


class Fields:
    """One message. Raises ValueError if the bytes are none. A field that is absent has its empty value."""

    def __init__(self, data: bytes) -> None:
        self._values: dict[int, list[bytes | int]] = {}
        for number, value, _ in each_field(data):
            self._values.setdefault(number, []).append(value)

    def __contains__(self, number: int) -> bool:
        return number in self._values

    def numbers(self) -> list[int]:
        return list(self._values)

    def blobs(self, number: int) -> list[bytes]:
        return [value for value in self._values.get(number, ()) if isinstance(value, bytes)]

    def blob(self, number: int) -> bytes:
        return b"".join(self.blobs(number)[-1:])

    def text(self, number: int) -> str:
        return self.blob(number).decode("utf-8", "replace")

    def texts(self, number: int) -> list[str]:
        return [blob.decode("utf-8", "replace") for blob in self.blobs(number)]

    def integer(self, number: int) -> int:
        value = self._values.get(number, [0])[-1]
        if not isinstance(value, int):
            raise ValueError("Not a number.")
        return value - (1 << 64) if value >> 63 else value

    def message(self, number: int) -> "Fields":
        return Fields(self.blob(number))

    def messages(self, number: int) -> list["Fields"]:
        return [Fields(blob) for blob in self.blobs(number)]


def each_field(data: bytes) -> Iterator[tuple[int, bytes | int, bytes]]:
    """Yield each field's number, its value, and the bytes that encode it."""
    at = 0
    while at < len(data):
        start = at
        tag, at = _varint(data, at)
        number, kind = divmod(tag, 8)
        value: bytes | int
        if kind == _VARINT:
            value, at = _varint(data, at)
        elif kind == _BYTES:
            size, at = _varint(data, at)
            value = data[at : at + size]
            at += size
        elif kind in _FIXED_SIZES:
            value = int.from_bytes(data[at : at + _FIXED_SIZES[kind]], "little")
            at += _FIXED_SIZES[kind]
        else:
            raise ValueError("Not a field.")
        if at > len(data) or not number:
            raise ValueError("A field that is cut short.")
        yield number, value, data[start:at]


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("A number that is cut short.")


def texts_in(data: bytes) -> list[str]:
    """Return the strings at any depth of a message whose schema we do not follow."""
    texts = []
    for _, value, _ in each_field(data):
        if not isinstance(value, bytes) or not value:
            continue
        if _NOT_TEXT.search(value):
            with suppress(ValueError):
                texts += texts_in(value)
                continue
        with suppress(UnicodeDecodeError):  # An image is no text.
            texts.append(value.decode())
    return texts


def as_json(message: Fields) -> dict[str, Any]:
    """Convert a `google.protobuf.Struct`."""
    return {entry.text(1): _json_value(entry.message(2)) for entry in message.messages(1)}


def _json_value(value: Fields) -> Any:
    match value.numbers():
        case [2]:
            (number,) = struct.unpack("<d", struct.pack("<q", value.integer(2)))
            return number
        case [3]:
            return value.text(3)
        case [4]:
            return bool(value.integer(4))
        case [5]:
            return as_json(value.message(5))
        case [6]:
            return [_json_value(item) for item in value.message(6).messages(1)]
    return None
