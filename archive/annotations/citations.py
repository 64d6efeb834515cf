"""References to one block of a message, as `tk:MESSAGE:HASH`.

Both parts come from the transcript alone, and nothing is stored. So a citation names no owner, path or position, and
resolves after a rebuild, from a fork, and in any archive that holds the message.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import msgspec

from ...schemas import records as r
from ...schemas.annotations import Citation
from .. import times
from ..errors import NotFoundError, UsageError
from ..ids import digest63, identity, public
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import statements
from .checks import clean_text
from .former_ids import present_id
from .marks import editing

SQL = statements(__file__)
PREFIX = "tk:"
_CITATION = re.compile(rf"\[?(?P<citation>{PREFIX}(?P<message>[0-7][0-9a-f]{{15}}):(?P<hash>[0-9a-f]{{12}}))\]?")


def _text(block: r.Block) -> str:
    if isinstance(block, r.ToolCall):
        return f"{block.name} {json.dumps(block.input, ensure_ascii=False, sort_keys=True)}"
    if isinstance(block, r.Attachment):
        return "\n".join(filter(None, [block.name, block.digest, block.text]))
    return block.text


def _block_hash(block: r.Block) -> str:
    content = normalize("NFC", f"{block.__struct_config__.tag}\0{_text(block)}")
    return sha256(content.encode()).hexdigest()[:12]


def reference(message: int, block: r.Block) -> str:
    """Return the citation of one block of a message."""
    return f"{PREFIX}{public(message)}:{_block_hash(block)}"


class _Copy(NamedTuple):
    """One copy of a message, with its blocks."""

    message: int
    session: int
    origin: str
    author: str
    at: int | None
    is_current: bool
    blocks: list[r.Block]


def _copies(db: Connection, query: str, message: int) -> Iterator[_Copy]:
    bodies = Bodies(db)
    for *heading, page, slot, prose in db.execute(SQL[query], {"message": message}).fetchall():
        yield _Copy._make([*heading, bodies.blocks(page, slot, prose)])


def _former_copies(db: Connection, message: int) -> Iterator[_Copy]:
    """Yield the message as an earlier parser gave it, where today's parser has noted that."""
    for session, at, data in db.execute(SQL["former_blocks"], {"key": public(message)}).fetchall():
        former = json.loads(data)
        blocks = msgspec.convert(former["blocks"], list[r.Block])
        yield _Copy(message, session, former["origin"], former["author"], at, False, blocks)


def _citation(db: Connection, copy: _Copy, number: int) -> Citation:
    block = copy.blocks[number]
    text = _text(block)
    if isinstance(block, r.ToolResult) and block.spill:
        for page, slot in db.execute(SQL["spill"], {"spill": identity(copy.origin, "spill", block.spill)}).fetchall():
            text = _text(Bodies(db).blocks(page, slot, None)[0])
    return Citation(
        citation=reference(copy.message, block),
        session_id=public(copy.session),
        message_id=public(copy.message),
        block=number,
        kind=str(block.__struct_config__.tag),
        author=copy.author,
        occurred_at=times.to_datetime(copy.at),
        text=text,
        superseded=not copy.is_current,
    )


def citations_of(db: Connection, message: int) -> list[Citation]:
    current = [copy for copy in _copies(db, "copies", message) if copy.is_current]
    return [_citation(db, copy, number) for copy in current for number in range(len(copy.blocks))]


def cite(db: Connection, message: int, block: int | None) -> Citation:
    """Cite the block with this number, or by default the first block of prose."""
    found = citations_of(db, message)
    if block is None:
        block = next((cited.block for cited in found if cited.kind == "text"), 0)
    if not 0 <= block < len(found):
        raise NotFoundError(f"Message {public(message)} has no block {block}: it has {len(found)}, counted from 0.")
    return found[block]


def resolve(db: Connection, citation: str) -> Citation:
    """Find the cited block: in its message or, if a parser's fix has moved it, in the nearest of that session."""
    parts = _CITATION.fullmatch(citation.strip().lower())
    if not parts:
        raise UsageError(f"{citation[:80]!r} is not a citation. One looks like {PREFIX}0123456789abcdef:0123456789ab.")
    cited_id = int(parts["message"], 16)
    message = present_id(db, cited_id)
    own = [*_copies(db, "copies", message), *_former_copies(db, cited_id)]
    places = ((own, _as_it_is), (own, _earlier_forms), (_copies(db, "neighbours", message), _as_it_is))
    for copies, forms_of in places:
        for copy in copies:
            for number, block in enumerate(copy.blocks):
                if parts["hash"] in map(_block_hash, forms_of(block)):
                    return _citation(db, copy, number).model_copy(update={"citation": parts["citation"]})
    if own:
        raise NotFoundError(f"Message {parts['message']} is in this archive, but no copy of it has the cited block.")
    raise NotFoundError("The cited message is not in this archive.")


def _as_it_is(block: r.Block) -> list[r.Block]:
    return [block]


def _earlier_forms(block: r.Block) -> list[r.Block]:
    """Return what an earlier parser may have made of a block: its words as another kind, or a bare outcome."""
    if not isinstance(block, r.Text | r.Context | r.ToolResult):
        return []
    forms: list[r.Block] = [r.Text(block.text), r.Context(block.text), r.ToolResult("", block.text)]
    if isinstance(block, r.ToolResult):
        forms.append(r.ToolResult(block.key))
    return forms


def record_receipt(
    root: Path, topic: str, cited: Sequence[Citation], client: str | None, budget: int, used: int, left_out: int
) -> str:
    """Record which citations a context pack delivered, and return the receipt's id."""
    receipt = digest63(os.urandom(16))
    rows = [
        {"receipt": receipt, "position": position, "session": int(block.session_id, 16), "citation": block.citation}
        for position, block in enumerate(cited)
    ]
    with editing(root, {int(block.session_id, 16) for block in cited}) as db:
        values = {
            "receipt": receipt,
            "topic": clean_text(topic, "topic"),
            "client": client,
            "budget": budget,
            "used": used,
            "left_out": left_out,
            "now": times.now(),
        }
        db.execute(SQL["receipt"], values)
        db.executemany(SQL["cited"], rows)
    return public(receipt)
