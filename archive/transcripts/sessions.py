"""Sessions, one at a time or as a list."""

from typing import Any

from ...schemas.results import SessionInfo
from ..annotations import marks
from ..ids import public_or_none
from ..store.generations import Connection, scalar
from ..store.lookup import root_of
from ..store.statements import statements
from ..times import to_datetime
from .filters import Filters, check_window, where

SQL = statements(__file__)
_COLUMNS = [name for name in SessionInfo.model_fields if name not in ("tags", "starred")]


def _infos(db: Connection, sql: str, values: dict[str, Any]) -> list[SessionInfo]:
    titles, tags, stars = marks.listed(root_of(db))
    infos = []
    for row in db.execute(sql, values):
        fields = dict(zip(_COLUMNS, row, strict=True))
        session = fields["session_id"]
        for name in ("session_id", "parent_session_id", "logical_session_id"):
            fields[name] = public_or_none(fields[name])
        for name in ("started_at", "ended_at"):
            fields[name] = to_datetime(fields[name])
        fields["title"] = titles.get(session, fields["title"])
        infos.append(SessionInfo(**fields, tags=tags.get(session, []), starred=session in stars))
    return infos


def session_info(db: Connection, session: int) -> SessionInfo:
    return _infos(db, f"{SQL['select']} AND s.id = :session", {"session": session})[0]


def list_sessions(db: Connection, limit: int, offset: int, subagents: bool, filters: Filters) -> list[SessionInfo]:
    """List sessions, the most recently active first.

    Subagents come on request, and documents never. But whatever the user marked is listed under that mark.
    """
    check_window(limit, offset)
    conditions = where(db, "session", filters)
    is_by_mark = conditions.values.keys() & {"tag", "starred", "collection"} or filters.get("author") == "note"
    parts = [SQL["select"]]
    if not is_by_mark:
        parts.append(SQL["no_documents"])
    if not (is_by_mark or subagents):
        parts.append(SQL["no_subagents"])
    parts += [conditions.sql, SQL["newest_first"]]
    return _infos(db, "\n".join(parts), {"limit": limit, "offset": offset, **conditions.values})


def starting_message(db: Connection, session: int) -> str | None:
    """Return the id of the message whose tool call started this subagent, if that is known."""
    return public_or_none(scalar(db, SQL["starting_message"], {"session": session}))
