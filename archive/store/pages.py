"""Message bodies.

Tool payloads are most of a transcript, and many compress better and faster than one.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, get_args

import msgspec
import zstandard

from ...schemas.records import Attachment, Block, Text
from ..ids import digest63
from .generations import Connection, scalar

PAGE_BYTES = 512 << 10  # A larger page is smaller on disk, but each search hit unpacks one.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, window_log=20, hash_log=16, min_match=6)

encode_body = msgspec.msgpack.Encoder().encode
_decode_body = msgspec.msgpack.Decoder(list[Block]).decode
_decode_page = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
EMPTY_BODY = msgspec.Raw(encode_body([]))


def pack(bodies: Sequence[msgspec.Raw]) -> bytes:
    return zstandard.ZstdCompressor(compression_params=_COMPRESSION).compress(encode_body(bodies))


def unpack(page: bytes) -> list[msgspec.Raw]:
    return _decode_page(zstandard.decompress(page))


def slots_in_use(page: bytes) -> set[int]:
    return {slot for slot, body in enumerate(unpack(page)) if body != EMPTY_BODY}


def keeping(page: bytes, slots: Collection[int]) -> bytes:
    """Return the page with every other slot emptied."""
    bodies = unpack(page)
    if len(bodies) == len(slots):
        return page
    return pack([body if slot in slots else EMPTY_BODY for slot, body in enumerate(bodies)])


def attachment_key(block: Attachment) -> int:
    """Return a number that tells the attachments of one message apart."""
    return digest63(encode_body(block))


class Bodies:
    """Reads the blocks of rows in `copies`. It is quickest in `doc` order."""

    def __init__(self, db: Connection) -> None:
        def read_page(page: int) -> list[msgspec.Raw]:
            return unpack(scalar(db, "SELECT data FROM pages WHERE id = :page", {"page": page}))

        self._page = lru_cache(8)(read_page)

    def blocks(self, page: int | None, slot: int, prose: str | None) -> list[Block]:
        if page is None:
            return [Text(prose)] if prose else []
        body = self._page(page)[slot]
        try:
            return _decode_body(body)
        except msgspec.ValidationError:  # Parsers pass on what a record holds, and checking each would slow them.
            return [_fitted(*block) for block in msgspec.msgpack.decode(body)]


def _fitted(tag: str, *values: Any) -> Block:
    """Build a block in which each field of the wrong type is left empty."""
    kind = next(kind for kind in get_args(Block) if kind.__struct_config__.tag == tag)
    fitted = []
    for field, value in zip(msgspec.structs.fields(kind), values, strict=True):
        try:
            fitted.append(msgspec.convert(value, field.type))
        except msgspec.ValidationError:
            fitted.append("" if field.required else field.default)
    block: Block = kind(*fitted)
    return block
