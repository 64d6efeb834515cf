"""Sessions, one at a time or as a list."""

from typing import Any

from threadkeep.archive.annotations import marks
from threadkeep.archive.ids import public, public_or_none
from threadkeep.archive.reading.filters import Filters, where
from threadkeep.archive.reading.lookup import root_of
from threadkeep.archive.store.derived import Connection
from threadkeep.archive.store.statements import statements
from threadkeep.archive.times import to_datetime
from threadkeep.schemas.results import SessionInfo

SQL = statements(__file__)


def _info(row: Any, titles: dict[int, str]) -> SessionInfo:
    session, native_id, origin, title, project, cwd, branch, agent, parent, relation, root, *rest = row
    title = titles.get(session, title)
    started, ended, messages, prompts = rest
    return SessionInfo(
        session_id=public(session), native_id=native_id, origin=origin, title=title, project=project, cwd=cwd,
        branch=branch, agent=agent, parent_session_id=public_or_none(parent), relation=relation,
        logical_session_id=public(root or session), started_at=to_datetime(started), ended_at=to_datetime(ended),
        message_count=messages, prompt_count=prompts,
    )  # fmt: skip


def session_info(db: Connection, session: int) -> SessionInfo:
    return _info(db.execute(f"{SQL['select']} AND s.id = ?", (session,)).fetchall()[0], marks.titles(root_of(db)))


def list_sessions(db: Connection, limit: int, offset: int, subagents: bool, filters: Filters) -> list[SessionInfo]:
    """The most recently active first."""
    conditions = where(db, "session", filters)
    sql = f"{SQL['select']} {'' if subagents else SQL['no_subagents']} {conditions.sql} {SQL['newest_first']}"
    titles = marks.titles(root_of(db))
    return [_info(row, titles) for row in db.execute(sql, {"limit": limit, "offset": offset, **conditions.values})]
