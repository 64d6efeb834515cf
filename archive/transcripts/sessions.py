"""Sessions, one at a time or as a list."""

from typing import Any

from ...schemas.results import SessionInfo
from ..annotations import marks
from ..ids import public, public_or_none
from ..store.generations import Connection
from ..store.lookup import root_of
from ..store.statements import statements
from ..times import to_datetime
from .filters import Filters, check_window, where

SQL = statements(__file__)


def _infos(db: Connection, sql: str, values: Any) -> list[SessionInfo]:
    titles, tags, stars = marks.listed(root_of(db))
    return [
        SessionInfo(
            session_id=public(session),
            native_id=native_id,
            origin=origin,
            title=titles.get(session, title),
            project=project,
            cwd=cwd,
            branch=branch,
            agent=agent,
            parent_session_id=public_or_none(parent),
            relation=relation,
            logical_session_id=public(root or session),
            started_at=to_datetime(started),
            ended_at=to_datetime(ended),
            message_count=messages,
            prompt_count=prompts,
            tags=tags.get(session, []),
            starred=session in stars,
        )
        for (
            session,
            native_id,
            origin,
            title,
            project,
            cwd,
            branch,
            agent,
            parent,
            relation,
            root,
            started,
            ended,
            messages,
            prompts,
        ) in db.execute(sql, values)
    ]


def session_info(db: Connection, session: int) -> SessionInfo:
    return _infos(db, f"{SQL['select']} AND s.id = ?", (session,))[0]


def list_sessions(db: Connection, limit: int, offset: int, subagents: bool, filters: Filters) -> list[SessionInfo]:
    """The most recently active first. A subagent that the user marked is listed under that mark."""
    check_window(limit, offset)
    conditions = where(db, "session", filters)
    marked = conditions.values.keys() & {"tag", "starred", "collection"} or filters.get("author") == "note"
    sql = f"{SQL['select']} {'' if subagents or marked else SQL['no_subagents']} {conditions.sql} {SQL['newest_first']}"
    return _infos(db, sql, {"limit": limit, "offset": offset, **conditions.values})
