"""A session's messages, composed with the history that it inherits."""

import json
from typing import Any

from threadkeep.archive.errors import NotFoundError
from threadkeep.archive.ids import identity, public
from threadkeep.archive.lineage import threads
from threadkeep.archive.reading.lookup import id_range
from threadkeep.archive.reading.sessions import session_info
from threadkeep.archive.store.derived import Connection
from threadkeep.archive.store.pages import Bodies, attachment_key
from threadkeep.archive.store.statements import statements
from threadkeep.archive.times import to_datetime
from threadkeep.schemas import records as r
from threadkeep.schemas.results import Transcript, TranscriptBlock, TranscriptMessage

SQL = statements(__file__)


def _path(db: Connection, session: int) -> list[tuple[int, bool]]:
    """Each entry in reading order, and whether it is on the main path."""
    parts, visited = [], set()
    cut = cut_time = None
    while session not in visited and (rows := db.execute(SQL["continuation"], (session,)).fetchall()):
        visited.add(session)
        leaf, parent, base, started_at = rows[0]
        ordered = threads.entries_in_order(db, session)
        if cut is not None:  # An ancestor whose history was not copied: only what came before the fork.
            ids = [entry.id for entry in ordered]
            ordered = (
                ordered[: ids.index(cut) + 1] if cut in ids else [e for e in ordered if (e.at or 0) <= (cut_time or 0)]
            )
        sides = threads.side_branches(ordered, leaf)
        parts.append([(entry.id, entry.id not in sides) for entry in ordered])
        if base is None:
            break
        session, cut, cut_time = parent, base, started_at
    return list(dict(entry for part in reversed(parts) for entry in part).items())


def transcript(
    db: Connection,
    session: int,
    offset: int = 0,
    limit: int | None = None,
    around: str | None = None,
    branches: bool = False,
) -> Transcript:
    """`around` is a message id or its start: the window is centred on it, and shows its branch too."""
    path = _path(db, session)
    messages = {entry for (entry,) in db.execute(SQL["messages_among"], (json.dumps([entry for entry, _ in path]),))}
    path = [step for step in path if step[0] in messages]
    target = None
    if around is not None:
        low, high = id_range(around)
        if (target := next((step for step in path if low <= step[0] <= high), None)) is None:
            raise NotFoundError(f"This session has no message {around!r}.")
    if not branches and (target is None or target[1]):
        path = [step for step in path if step[1]]
    if target and limit is not None:
        offset = max(min(path.index(target) - limit // 2, len(path) - limit), 0)
    window = dict(path[offset : None if limit is None else offset + limit])
    info = session_info(db, session)
    reader = _Reader(db, session, info.origin)
    read = {
        row[0]: reader.message(row, window[row[0]]) for row in db.execute(SQL["copies"], (json.dumps(list(window)),))
    }
    return Transcript(**dict(info), total=len(path), offset=offset, messages=[read[entry] for entry in window])


class _Reader:
    def __init__(self, db: Connection, session: int, origin: str) -> None:
        self.db, self.session, self.origin, self.bodies = db, session, origin, Bodies(db)

    def message(self, row: Any, on_main_path: bool) -> TranscriptMessage:
        message, owner, role, author, model, at, page, slot, prose = row
        return TranscriptMessage(
            message_id=public(message), author=author, role=role or "", text=prose or "", model=model,
            occurred_at=to_datetime(at), on_main_path=on_main_path, inherited=owner != self.session,
            blocks=[self._block(message, block) for block in self.bodies.blocks(page, slot, prose)],
        )  # fmt: skip

    def _block(self, message: int, block: r.Block) -> TranscriptBlock:
        kind = str(block.__struct_config__.tag)
        if isinstance(block, r.ToolCall):
            call = identity(self.origin, "call", block.key)
            is_error, exit_code, refused, child = self.db.execute(SQL["outcome"], (call,)).fetchall()[0]
            return TranscriptBlock(
                kind=kind, name=block.name, call_id=public(call), input=block.input, command=block.command,
                path=block.path, is_error=is_error, exit_code=exit_code, refused=refused,
                child_session_id=child and public(child),
            )  # fmt: skip
        if isinstance(block, r.ToolResult):
            return TranscriptBlock(
                kind=kind, text=self._spilled(block.spill) or block.text, is_error=block.is_error,
                call_id=public(identity(self.origin, "call", block.key)), exit_code=block.exit_code,
                refused=block.refused,
            )  # fmt: skip
        if isinstance(block, r.Attachment):
            key = attachment_key(block)
            stored = self.db.execute(SQL["has_bytes"], (message, key)).fetchall()
            return TranscriptBlock(
                kind=kind, name=block.name, media_type=block.media_type, text=block.text,
                attachment_id=f"{public(message)}-{public(key)}" if stored else None,
            )  # fmt: skip
        return TranscriptBlock(kind=kind, text=block.text, name=block.label if isinstance(block, r.Context) else None)

    def _spilled(self, key: str | None) -> str | None:
        rows = self.db.execute(SQL["spill"], (identity(self.origin, "spill", key),)).fetchall() if key else []
        return getattr(self.bodies.blocks(rows[0][0], rows[0][1], None)[0], "text", None) if rows else None
