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
from unicodedata import normalize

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


def reference(message: int, block: r.Block) -> str:
    """Return the citation of one block of a message."""
    content = normalize("NFC", f"{block.__struct_config__.tag}\0{_text(block)}")
    return f"{PREFIX}{public(message)}:{sha256(content.encode()).hexdigest()[:12]}"


def _blocks_of_every_copy(db: Connection, message: int) -> Iterator[Citation]:
    """Yield the blocks of each stored copy of a message, the current copy first."""
    bodies = Bodies(db)
    copies = db.execute(SQL["copies"], {"message": message}).fetchall()
    for session, origin, author, at, current, page, slot, prose in copies:
        for number, block in enumerate(bodies.blocks(page, slot, prose)):
            text = _text(block)
            if isinstance(block, r.ToolResult) and block.spill:
                spill = identity(origin, "spill", block.spill)
                for spill_page, spill_slot in db.execute(SQL["spill"], {"spill": spill}).fetchall():
                    text = _text(bodies.blocks(spill_page, spill_slot, None)[0])
            yield Citation(
                citation=reference(message, block),
                session_id=public(session),
                message_id=public(message),
                block=number,
                kind=str(block.__struct_config__.tag),
                author=author,
                occurred_at=times.to_datetime(at),
                text=text,
                superseded=not current,
            )


def citations_of(db: Connection, message: int) -> list[Citation]:
    return [cited for cited in _blocks_of_every_copy(db, message) if not cited.superseded]


def cite(db: Connection, message: int, block: int | None) -> Citation:
    """Cite the block with this number, or by default the first block of prose."""
    found = citations_of(db, message)
    if block is None:
        block = next((cited.block for cited in found if cited.kind == "text"), 0)
    if not 0 <= block < len(found):
        raise NotFoundError(f"Message {public(message)} has no block {block}: it has {len(found)}, counted from 0.")
    return found[block]


def resolve(db: Connection, citation: str) -> Citation:
    """Find the block that a citation names, in any copy of its message."""
    parts = _CITATION.fullmatch(citation.strip().lower())
    if not parts:
        raise UsageError(f"{citation[:80]!r} is not a citation. One looks like {PREFIX}0123456789abcdef:0123456789ab.")
    missing = "The cited message is not in this archive."
    message = present_id(db, int(parts["message"], 16))
    for cited in _blocks_of_every_copy(db, message):
        if cited.citation.endswith(parts["hash"]):
            return cited.model_copy(update={"citation": parts["citation"]})
        missing = f"Message {parts['message']} is in this archive, but no copy of it has the cited block."
    raise NotFoundError(missing)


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
