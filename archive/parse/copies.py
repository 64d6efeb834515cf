"""The rows for what a message says: its copy, and its calls, results and attachments."""

from hashlib import sha256
from typing import Any

from msgspec import Struct

from ...schemas import records as r
from ..ids import digest63, identity
from ..sources.contract import Source
from ..store import pages
from ..texts import flattened
from . import bodies, inputs
from .keys import Keys

Tables = dict[str, list[tuple[Any, ...]]]
Place = tuple[int, int, int]  # Of a record: its version, its offset and its size.
_PREVIEW_LENGTH = 80
_ERROR_PREVIEW_LENGTH = 320


def sql_text(text: str | None) -> str | None:
    """Replace each NUL, at which SQL's text functions would stop."""
    return text and text.replace("\0", "\ufffd")


class Said(Struct, gc=False):
    """A message, with the ids that it was given and the record that it came from."""

    message: r.Message
    id: int
    session: int
    order: int  # It stands in for the revision, where the message has none.
    place: Place
    keys: Keys


class Copies:
    """Adds to the tables of one package."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._pages = bodies.PageWriter(tables["pages"])

    def finish(self) -> None:
        self._pages.close_page()

    def add(self, source: Source, waiting: Said) -> None:
        said = waiting.message
        blocks = said.blocks
        prose = []
        for block in blocks:
            if type(block) is r.Text:
                prose.append(block.text)
            elif type(block) is r.ToolCall:
                block.input = flattened(block.input)
            elif type(block) is r.Attachment:
                self._attachment(waiting, block)
        body = bodies.encode(blocks)
        hashed = bodies.canonical(blocks, body)
        page = None
        slot = None
        if len(blocks) > 1 or len(blocks) > len(prose):  # One block of prose needs no page.
            page, slot = self._pages.add(body)

        # Of several copies, the richest is shown. A subagent's replay of a human's prompt looks injected, so the human
        # copy counts as richer.
        richness = len(hashed) + bool(said.model) + (said.author == "human")
        revision = said.revision
        if revision is None:
            revision = waiting.order
        elif revision and source.revisions_replace:
            richness += revision << 32
            hashed = b"%d\0%b" % (revision, hashed)
        digest = digest63(f"{said.role}\0{said.author}\0{said.model}\0".encode() + hashed)
        text = sql_text("\n\n".join(prose)) if prose else None
        copy = (waiting.id, digest, waiting.session, richness, revision, said.at, said.role, said.author, said.model)
        self._tables["copies"].append((*copy, page, slot, text))

        for block in blocks:
            if type(block) is r.ToolCall:
                self._call(waiting, richness, block)
            elif type(block) is r.ToolResult:
                self._result(source, waiting, richness, block)

    def _call(self, said: Said, richness: int, block: r.ToolCall) -> None:
        call = said.keys.calls[block.key]
        command = sql_text(block.command)
        arguments = inputs.short_json(block)
        row = (call, said.id, said.session, richness, said.message.at, block.name, command, block.path, arguments)
        self._tables["calls"].append(row)

    def _result(self, source: Source, said: Said, richness: int, block: r.ToolResult) -> None:
        child = said.keys.sessions[block.child] if block.child else None
        length = _ERROR_PREVIEW_LENGTH if block.is_error else _PREVIEW_LENGTH
        output = source.without_header(block.text) if source.without_header else block.text
        preview = sql_text(output[:length])
        call = said.keys.calls[block.key]
        size = len(block.text) if block.text.isascii() else len(block.text.encode())
        at = said.message.at
        row = (call, said.id, richness, at, block.is_error, block.exit_code, block.refused, child, preview, size)
        self._tables["results"].append(row)
        if child:
            self._tables["children"].append((call, child))
        if block.spill:
            self._tables["spills"].append((identity(said.keys.origin, "spill", block.spill), said.id))

    def _attachment(self, said: Said, block: r.Attachment) -> None:
        if block.data:
            block.digest = sha256(block.data.encode()).hexdigest()
        block.data = None
        asset = identity(said.keys.origin, "asset", block.asset) if block.asset else None
        key = pages.attachment_key(block)
        row = (said.id, key, block.name, block.media_type, asset, block.digest, bool(block.text), *said.place)
        self._tables["attachments"].append(row)
