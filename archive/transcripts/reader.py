"""A session's messages, composed with the history that it inherits."""

import json
from collections.abc import Container
from typing import Any

from ...schemas import records as r
from ...schemas.results import Transcript, TranscriptBlock, TranscriptMessage
from ..ids import identity, public, public_or_none
from ..store.generations import Connection
from ..store.pages import Bodies, attachment_key
from ..store.statements import statements
from ..times import to_datetime
from .outline import outline
from .sessions import session_info

SQL = statements(__file__)


def centred(path: list[int], target: int, limit: int) -> int:
    """Return the offset of the window that has `target` in its middle."""
    return max(min(path.index(target) - limit // 2, len(path) - limit), 0)


def transcript(
    db: Connection,
    session: int,
    offset: int = 0,
    limit: int | None = None,
    around: str | None = None,
    branches: bool = False,
) -> Transcript:
    """Read a window of the session. Given `around`, centre it on that message and show its branch too."""
    shape = outline(db, session)
    target = None if around is None else shape.find(around)
    path = shape.order if branches or target in shape.branch_of else shape.of(None)
    if target is not None and limit is not None:
        offset = centred(path, target, limit)
    info = session_info(db, session)
    window = path[offset : None if limit is None else offset + limit]
    messages = Reader(db, session, info.origin).messages(window, shape.branch_of)
    return Transcript(**dict(info), total=len(path), offset=offset, messages=messages)


class Reader:
    """Reads stored messages as they appear in one session."""

    def __init__(self, db: Connection, session: int, origin: str) -> None:
        self.db = db
        self.session = session
        self.origin = origin
        self.bodies = Bodies(db)

    def messages(self, ids: list[int], sides: Container[int]) -> list[TranscriptMessage]:
        """Read these messages, in this order. `sides` holds those that are off the main path."""
        rows = self.db.execute(SQL["copies"], {"messages": json.dumps(ids)})
        by_id = {message: self._message(message, columns, message not in sides) for message, *columns in rows}
        return [by_id[message] for message in ids]

    def _message(self, message: int, columns: list[Any], on_main_path: bool) -> TranscriptMessage:
        owner, role, author, model, at, page, slot, prose = columns
        return TranscriptMessage(
            message_id=public(message),
            author=author,
            role=role or "",
            text=prose or "",
            model=model,
            occurred_at=to_datetime(at),
            on_main_path=on_main_path,
            inherited=owner != self.session,
            blocks=[self._block(message, block) for block in self.bodies.blocks(page, slot, prose)],
        )

    def _block(self, message: int, block: r.Block) -> TranscriptBlock:
        kind = str(block.__struct_config__.tag)
        if isinstance(block, r.ToolCall):
            call = identity(self.origin, "call", block.key)
            (outcome,) = self.db.execute(SQL["outcome"], {"call": call}).fetchall()
            is_error, exit_code, refused, child = outcome
            return TranscriptBlock(
                kind=kind,
                name=block.name,
                call_id=public(call),
                input=block.input,
                command=block.command,
                path=block.path,
                is_error=is_error,
                exit_code=exit_code,
                refused=refused,
                child_session_id=public_or_none(child),
            )
        if isinstance(block, r.ToolResult):
            return TranscriptBlock(
                kind=kind,
                text=self._spilled(block.spill) or block.text,
                is_error=block.is_error,
                call_id=public(identity(self.origin, "call", block.key)),
                exit_code=block.exit_code,
                refused=block.refused,
            )
        if isinstance(block, r.Attachment):
            key = attachment_key(block)
            stored = self.db.execute(SQL["has_bytes"], {"message": message, "key": key}).fetchall()
            return TranscriptBlock(
                kind=kind,
                name=block.name,
                media_type=block.media_type,
                text=block.text,
                attachment_id=f"{public(message)}-{public(key)}" if stored else None,
            )
        label = block.label if isinstance(block, r.Context) else None
        return TranscriptBlock(kind=kind, text=block.text, name=label)

    def _spilled(self, key: str | None) -> str | None:
        """Return the whole of an output that its tool kept in a side file."""
        if not key:
            return None
        rows = self.db.execute(SQL["spill"], {"spill": identity(self.origin, "spill", key)}).fetchall()
        if not rows:
            return None
        page, slot = rows[0]
        return getattr(self.bodies.blocks(page, slot, None)[0], "text", None)
