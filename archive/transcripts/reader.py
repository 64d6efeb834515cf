"""A session's messages, composed with the history that it inherits."""

import json
from collections.abc import Container
from typing import Any

from ...schemas import records as r
from ...schemas.results import Transcript, TranscriptBlock, TranscriptMessage
from ..ids import identity, public
from ..store.generations import Connection
from ..store.pages import Bodies, attachment_key
from ..store.statements import statements
from ..times import to_datetime
from .outline import outline
from .sessions import session_info

SQL = statements(__file__)


def centred(path: list[int], target: int, limit: int) -> int:
    """The offset of the window that has `target` in its middle."""
    return max(min(path.index(target) - limit // 2, len(path) - limit), 0)


def transcript(
    db: Connection,
    session: int,
    offset: int = 0,
    limit: int | None = None,
    around: str | None = None,
    branches: bool = False,
) -> Transcript:
    """`around` is a message id or its start: the window is centred on it, and shows its branch too."""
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
    def __init__(self, db: Connection, session: int, origin: str) -> None:
        self.db, self.session, self.origin, self.bodies = db, session, origin, Bodies(db)

    def messages(self, ids: list[int], sides: Container[int]) -> list[TranscriptMessage]:
        rows = self.db.execute(SQL["copies"], (json.dumps(ids),))
        read = {row[0]: self._message(row, row[0] not in sides) for row in rows}
        return [read[message] for message in ids]

    def _message(self, row: Any, on_main_path: bool) -> TranscriptMessage:
        message, owner, role, author, model, at, page, slot, prose = row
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
            is_error, exit_code, refused, child = self.db.execute(SQL["outcome"], (call,)).fetchall()[0]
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
                child_session_id=child and public(child),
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
            stored = self.db.execute(SQL["has_bytes"], (message, key)).fetchall()
            return TranscriptBlock(
                kind=kind,
                name=block.name,
                media_type=block.media_type,
                text=block.text,
                attachment_id=f"{public(message)}-{public(key)}" if stored else None,
            )
        return TranscriptBlock(kind=kind, text=block.text, name=block.label if isinstance(block, r.Context) else None)

    def _spilled(self, key: str | None) -> str | None:
        rows = self.db.execute(SQL["spill"], (identity(self.origin, "spill", key),)).fetchall() if key else []
        return getattr(self.bodies.blocks(rows[0][0], rows[0][1], None)[0], "text", None) if rows else None
