"""From what a user calls a session to the session."""

import re
from pathlib import Path

from ..errors import NotFoundError, UsageError
from ..ids import public
from .generations import Connection, scalar
from .statements import statements

SQL = statements(__file__)


def id_range(prefix: str) -> tuple[int, int]:
    """The ids that start with these hex digits; an empty range for anything else."""
    if not re.fullmatch("[0-7][0-9a-f]{0,15}", prefix):
        return 1, 0
    return int(prefix.ljust(16, "0"), 16), int(prefix.ljust(16, "f"), 16)


def find_session(db: Connection, name: str, *, whole: bool = False) -> int:
    """`name` is a session id or the provider's own id. Unless it must be `whole`, an unambiguous prefix will do."""
    name = name.encode("utf-8", "replace").decode().strip()
    low, high = id_range(name.lower())
    rows = db.execute(SQL["candidates"], {"name": name, "low": low, "high": high}).fetchall() if name else []
    rows = [row for row in rows if row[1]] or ([] if whole else rows)
    if not rows and (moved := _by_former_id(db, low, low if whole else high)):
        return moved
    if not rows and whole:
        raise NotFoundError(f"No session has the id {name[:80]!r}.")
    if not rows:
        raise NotFoundError(f"No session has an id that starts with {name!r}.")
    if len(rows) > 1:
        choices = "".join(f"\n  {public(session)}  {origin}  {title or ''}" for session, _, origin, title in rows)
        raise UsageError(f"{name!r} could be more than one session:{choices}")
    return int(rows[0][0])


def _by_former_id(db: Connection, low: int, high: int) -> int | None:
    rows = db.execute(SQL["former_sessions"], {"low": low, "high": high}).fetchall()
    return int(rows[0][0]) if len(rows) == 1 else None


def find_by_id(db: Connection, sql: str, name: str, noun: str, **values: object) -> int:
    """`sql` selects the ids between :low and :high, and `name` must be the start of just one."""
    low, high = id_range(name.strip().lower())
    rows = db.execute(sql, {"low": low, "high": high, **values}).fetchall()
    if not rows:
        raise NotFoundError(f"No {noun} has an id that starts with {name[:80]!r}.")
    if len(rows) > 1:
        raise UsageError(f"{name!r} could be more than one {noun}. Give more of its id.")
    return int(rows[0][0])


def find_message(db: Connection, name: str, session: int | None = None) -> int:
    """`name` is a message id or its start. A session's messages include those that it inherits."""
    return find_by_id(
        db, SQL["messages"], name, "message" if session is None else "message of this session", session=session
    )


def root_of(db: Connection) -> Path:
    """The archive folder, from a connection to its derived/<generation>/index.db."""
    return Path(scalar(db, SQL["file"])).parents[2]
