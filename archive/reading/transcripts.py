"""A session's messages, composed with the history that it inherits."""

import json
from collections.abc import Container
from typing import Any, NamedTuple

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


class Outline(NamedTuple):
    """A session's messages in reading order, and for each one off the main path, its branch's first entry."""

    order: list[int]
    branch_of: dict[int, int]
    forks: dict[int, int | None]  # The last message of the main path before each branch.

    def of(self, branch: int | None) -> list[int]:
        return [message for message in self.order if self.branch_of.get(message) == branch]

    def find(self, prefix: str) -> int:
        low, high = id_range(prefix)
        if (found := next((message for message in self.order if low <= message <= high), None)) is None:
            raise NotFoundError(f"This session has no message {prefix!r}.")
        return found


def _parts(db: Connection, session: int) -> list[tuple[list[threads.Entry], set[int]]]:
    """The entries and side entries of each ancestor whose history was not copied, and last those of the session."""
    parts, visited = [], set()
    cut = cut_time = None
    while session not in visited and (rows := db.execute(SQL["continuation"], (session,)).fetchall()):
        visited.add(session)
        leaf, parent, base, started_at = rows[0]
        ordered = threads.entries_in_order(db, session)
        if cut is not None:  # Only what came before the fork.
            ids = [entry.id for entry in ordered]
            ordered = (
                ordered[: ids.index(cut) + 1] if cut in ids else [e for e in ordered if (e.at or 0) <= (cut_time or 0)]
            )
        parts.append((ordered, threads.side_branches(ordered, leaf)))
        if base is None:
            break
        session, cut, cut_time = parent, base, started_at
    return parts[::-1]


def outline(db: Connection, session: int) -> Outline:
    parts = _parts(db, session)
    entries = list(dict.fromkeys(entry.id for ordered, _ in parts for entry in ordered))
    links = {entry for (entry,) in db.execute(SQL["not_messages"], (json.dumps(sorted(entries)),))}
    found, last = Outline([entry for entry in entries if entry not in links], {}, {}), None
    for ordered, sides in parts:
        last_at: dict[int | None, int | None] = {threads.ROOT: last}
        before = threads.ROOT
        for entry in ordered:
            if entry.id in sides:
                parent = entry.parent if entry.parent in last_at else before
                branch = found.branch_of[entry.id] = found.branch_of.get(parent or threads.ROOT, entry.id)
                found.forks.setdefault(branch, last_at[parent])
            else:
                found.branch_of.pop(entry.id, None)
                last = last if entry.id in links else entry.id
            last_at[entry.id], before = last, entry.id
    return found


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
