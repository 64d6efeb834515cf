"""Reading the values in a database's rows. Nothing here raises, as it also runs while rows are copied."""

from contextlib import suppress
from typing import Any

import msgspec

from ... import jsontext
from ...texts import strings_in
from ..common import as_text

_MOST_UNPACKED = 1 << 30


def text_in(value: Any) -> Any:
    """Turn a blob into text. A column may hold the same JSON as either."""
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def decoded(value: Any) -> Any:
    """Decode JSON. What is not JSON stays as it is."""
    value = text_in(value)
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(value)
    with suppress(ValueError, RecursionError):  # JavaScript cuts strings in the middle of a character.
        return msgspec.json.decode(jsontext.mend(value.encode()))
    return value


def unpacked(value: Any) -> bytes | None:
    """Decompress a zstd blob. Returns None if it is damaged, or larger than any transcript."""
    import zstandard  # Only copying needs it.

    if not isinstance(value, bytes):
        return None
    plain = bytearray()
    try:
        with zstandard.ZstdDecompressor().stream_reader(value, read_across_frames=True) as reader:
            while block := reader.read(1 << 20):
                plain += block
                if len(plain) > _MOST_UNPACKED:
                    return None
    except zstandard.ZstdError:
        return None
    return bytes(plain) or None


def words_in(value: Any) -> str:
    """Return the strings in a tool's output. Left as JSON, the first word of each line could not be found."""
    return "\n".join(filter(None, strings_in(value))) or as_text(value or None)


def as_exit_code(value: Any) -> int | None:
    return value if type(value) is int and abs(value) < 1 << 33 else None
