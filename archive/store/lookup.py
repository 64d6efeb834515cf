"""From what a user calls a session to the session."""

import re
from pathlib import Path
from typing import NamedTuple

from ..errors import NotFoundError, UsageError
from ..ids import public
from .generations import Connection, scalar
from .statements import statements

SQL = statements(__file__)


class _Match(NamedTuple):
    session: int
    is_exact: bool
    origin: str
    title: str | None


def id_range(prefix: str) -> tuple[int, int]:
    """Return the first and last id that start with these hex digits, or an empty range for anything
    else.
    """
    if not re.fullmatch("[0-7][0-9a-f]{0,15}", prefix):
        return 1, 0
    return int(prefix.ljust(16, "0"), 16), int(prefix.ljust(16, "f"), 16)


def find_session(db: Connection, name: str, *, whole: bool = False) -> int:
    """Find a session by its id or the provider's own.

    Unless that must be `whole`, an unambiguous prefix will do.
    """
    name = name.encode("utf-8", "replace").decode().strip()
    low, high = id_range(name.lower())
    rows = db.execute(SQL["candidates"], {"name": name, "low": low, "high": high}) if name else ()
    matches = [_Match(*row) for row in rows]
    exact = [match for match in matches if match.is_exact]
    if exact or whole:
        matches = exact
    if len(matches) > 1:
        choices = "".join(f"\n  {public(m.session)}  {m.origin}  {m.title or ''}" for m in matches)
        raise UsageError(f"{name!r} could be more than one session:{choices}")
    if matches:
        return matches[0].session
    moved = _ids(db, SQL["former_sessions"], {"low": low, "high": low if whole else high})
    if len(moved) == 1:
        return moved[0]
    if whole:
        raise NotFoundError(f"No session has the id {name[:80]!r}.")
    for holder in _ids(db, SQL["session_of_message"], {"low": low, "high": high}):
        raise NotFoundError(
            f"No session has an id that starts with {name!r}, but a message has. "
            f"Read it with: threadkeep show {public(holder)} --around {name}"
        )
    raise NotFoundError(f"No session has an id that starts with {name!r}.")


def _ids(db: Connection, sql: str, values: dict[str, object]) -> list[int]:
    return [found for found, *_ in db.execute(sql, values)]


def find_by_id(db: Connection, sql: str, name: str, noun: str, **values: object) -> int:
    """Find the one id that starts with `name`. `sql` selects the ids between :low and :high."""
    low, high = id_range(name.strip().lower())
    ids = _ids(db, sql, {"low": low, "high": high, **values})
    if not ids:
        raise NotFoundError(f"No {noun} has an id that starts with {name[:80]!r}.")
    if len(ids) > 1:
        raise UsageError(f"{name!r} could be more than one {noun}. Give more of its id.")
    return ids[0]


def find_message(db: Connection, name: str, session: int | None = None) -> int:
    """Find a message by its id or the start of that.

    A session's messages include those that it inherits.
    """
    noun = "message" if session is None else "message of this session"
    return find_by_id(db, SQL["messages"], name, noun, session=session)


def root_of(db: Connection) -> Path:
    """Return the archive folder, given a connection to its derived/<generation>/index.db."""
    return Path(scalar(db, SQL["file"])).parents[2]
