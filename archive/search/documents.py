"""The text that a message is searched by, read straight from its stored page.

It stays in UTF-8, and no block is built: decoding and encoding it again would take a fifth of indexing.
This also spares a search from loading msgspec.
"""

from typing import Any

from ..store.generations import Connection, scalar
from ..store.statements import statements
from ..texts import strings_in

SQL = statements(__file__)
_READ_BYTES = 64 << 10
Texts = tuple[bytes, bytes, bytes]  # A message's prose, its thinking and its tool text.


class Documents:
    """Reads the texts of rows in `copies`. It is quickest in `doc` order."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._page: int | None = None
        self._bodies: Any = None  # What is left of that page.
        self._next_slot = 0

    def texts(self, page: int | None, slot: int, prose: bytes | None, is_spill: bool) -> Texts:
        if page is None:
            return prose or b"", b"", b""
        if page != self._page or slot < self._next_slot:
            self._bodies = _opened(scalar(self._db, SQL["page"], {"page": page}))
            self._page = page
            self._next_slot = 0
        for _ in range(self._next_slot, slot):
            self._bodies.skip()
        self._next_slot = slot + 1
        return _texts_of(self._bodies.unpack(), is_spill)


def _opened(page: bytes) -> Any:
    """Begin to read a page's bodies. It is decompressed only as far as they are read."""
    import msgpack  # Hits in prose need neither.
    import zstandard

    stream = zstandard.ZstdDecompressor().stream_reader(page)
    bodies = msgpack.Unpacker(stream, read_size=_READ_BYTES, raw=True, strict_map_key=False, max_buffer_size=0)
    bodies.read_array_header()
    return bodies


def _texts_of(blocks: list[Any], is_spill: bool) -> Texts:
    """Each block is its tag, and then its fields in the order of schemas/records.py."""
    prose: list[bytes] = []
    thinking: list[bytes] = []
    tool: list[bytes] = []
    for block in blocks:
        match block:
            case [b"tool_result", _, bytes(text), *_]:
                tool.append(text)
            case [b"tool_call", _, _, arguments, *_]:
                tool += strings_in(arguments, bytes)
            case [b"thinking", bytes(text)]:
                thinking.append(text)
            case [b"attachment", name, _, text, *_]:
                prose += strings_in([name, text], bytes)
            case [b"text" | b"context", bytes(text), *_]:
                (tool if is_spill else prose).append(text)
    return b"\n".join(prose), b"\n".join(thinking), b"\n".join(tool)
