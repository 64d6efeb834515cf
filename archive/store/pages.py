"""Message bodies. Tool payloads are most of a transcript, and many compress better and faster than one."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import zstandard

from threadkeep.archive.ids import digest63
from threadkeep.archive.store.derived import Connection, scalar
from threadkeep.schemas.records import Attachment, Block, Text

PAGE_BYTES = 256 << 10

encode_body = msgspec.msgpack.Encoder().encode
_decode_body = msgspec.msgpack.Decoder(list[Block]).decode
_decode_page = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
EMPTY_BODY = msgspec.Raw(encode_body([]))


def pack(bodies: Sequence[msgspec.Raw]) -> bytes:
    return zstandard.compress(encode_body(bodies), 1)


def unpack(page: bytes) -> list[msgspec.Raw]:
    return _decode_page(zstandard.decompress(page))


def attachment_key(block: Attachment) -> int:
    """Tells apart the attachments of one message."""
    return digest63(encode_body(block))


class Bodies:
    """Reads the blocks of rows in `copies`. It is quickest in `doc` order."""

    def __init__(self, db: Connection) -> None:
        self._page = lru_cache(8)(lambda page: unpack(scalar(db, "SELECT data FROM pages WHERE id = ?", (page,))))

    def blocks(self, page: int | None, slot: int, prose: str | None) -> list[Block]:
        if page is None:
            return [Text(prose)] if prose else []
        return _decode_body(self._page(page)[slot])
