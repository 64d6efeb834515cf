"""A message's blocks as bytes, and the pages that a staging package gathers them in."""

import json
from typing import Any
from unicodedata import is_normalized, normalize

import msgspec

from ...schemas import records as r
from ..store import pages


def encode(blocks: list[r.Block]) -> bytes:
    try:
        return pages.encode_body(blocks)
    except OverflowError:  # An integer past 64 bits in a tool's input.
        for block in blocks:
            if isinstance(block, r.ToolCall):
                block.input = json.dumps(block.input, ensure_ascii=False)
        return pages.encode_body(blocks)


def canonical(blocks: list[r.Block], body: bytes) -> bytes:
    """Return the blocks' body with every string in Unicode's composed form, so that equal text has an equal hash."""
    text = getattr(blocks[0], "text", None) if len(blocks) == 1 else None
    if type(text) is not str or type(blocks[0]) is r.Attachment:
        text = body.decode("utf-8", "ignore")
    if is_normalized("NFC", text):
        return body
    return pages.encode_body(_composed(msgspec.msgpack.decode(body)))


def _composed(value: Any) -> Any:
    if isinstance(value, str):
        return normalize("NFC", value)
    if isinstance(value, dict):
        return {key: _composed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_composed(item) for item in value]
    return value


class PageWriter:
    """Packs bodies into pages, and adds each full page to `rows`."""

    def __init__(self, rows: list[tuple[Any, ...]]) -> None:
        self._rows = rows
        self._bodies: list[msgspec.Raw] = []
        self._bytes = 0

    def add(self, body: bytes) -> tuple[int, int]:
        """Put a body in the open page.

        Returns the page's number in this package, and the body's slot in it.
        """
        page = len(self._rows)
        slot = len(self._bodies)
        self._bodies.append(msgspec.Raw(body))
        self._bytes += len(body)
        if self._bytes >= pages.PAGE_BYTES:
            self.close_page()
        return page, slot

    def close_page(self) -> None:
        if self._bodies:
            self._rows.append((pages.pack(self._bodies),))
            self._bodies = []
            self._bytes = 0
