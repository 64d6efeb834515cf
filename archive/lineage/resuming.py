"""Where lineage left off in a long session, so that an append costs only its own lines.

A commit drops the resume point if it touches anything before it. If what follows it is more than a plain
continuation, such as a rewind, the session is settled whole, like any other.
"""

import json
from array import array
from itertools import starmap

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import threads
from .threads import ROOT, Entry
from .totals import Totals

SQL = statements(__file__)
LONG_SESSION = 4000  # Entries. Settling a shorter one whole costs little beside the rest of a small pass.


class Findings(Struct, array_like=True):
    """What is learned by going through a whole session."""

    totals: Totals
    inherits_from: int | None
    side_checksum: int
    title: str | None
    given_title: tuple[str, int] | None  # The parsers' own title when `title` was chosen, and its weight.


class _Point(Struct, array_like=True):
    findings: Findings
    open_end: list[Entry]  # The last step of the main path, and what is glued to it.
    missing_parents: list[int]


def save(db: Connection, session: int, findings: Findings) -> None:
    """Note where a session that was settled whole ends, if it is a long log."""
    key = {"session": session}
    drop(db, session)
    if findings.totals.entries < LONG_SESSION or not scalar(db, SQL["is_one_log"], key):
        return
    odd_links = db.execute(SQL["odd_links"], key).fetchall()
    open_end = list(starmap(Entry, db.execute(SQL["open_end"], key)))
    if open_end and all(is_missing for _, is_missing in odd_links):
        point = _Point(findings, open_end, [parent for parent, _ in odd_links])
        order = array("q", (message for (message,) in db.execute(SQL["messages_in_order"], key)))
        _store(db, session, point, order.tobytes())


def drop(db: Connection, session: int) -> None:
    db.execute(SQL["drop"], {"session": session}).fetchall()


def findings_before_append(db: Connection, session: int, family: list[int]) -> Findings | None:
    """Return the findings at the session's resume point, if all that came since plainly goes on from there."""
    point = _point(db, session)
    if point is None:
        return None
    appended = _appended(db, session)
    if not _follows(point, appended) or not _stays_on_main_path(db, session, point, appended):
        return None
    values = {"session": session, "others": json.dumps([member for member in family if member != session])}
    if scalar(db, SQL["has_titled_message"], values) or not _keeps_owners(db, values, point, appended):
        return None
    return point.findings


def advance(db: Connection, session: int, findings: Findings) -> None:
    """Move the resume point past what was appended."""
    key = {"session": session}
    point = _point(db, session)
    assert point is not None
    entries = point.open_end + _appended(db, session)
    last_step = max(place for place, entry in enumerate(entries) if not entry.glued)
    missing = [parent for parent, is_side in _outer_parents(db, session, entries).items() if is_side is None]
    more = array("q", (message for (message,) in db.execute(SQL["appended_messages"], key)))
    order = scalar(db, SQL["order"], key) + more.tobytes()
    _store(db, session, _Point(findings, entries[last_step:], sorted({*point.missing_parents, *missing})), order)


def sessions(db: Connection) -> set[int]:
    return {session for (session,) in db.execute(SQL["sessions"])}


def reading_order(db: Connection, session: int) -> list[int] | None:
    """Return the session's messages in order, if that is kept and is current."""
    packed = scalar(db, SQL["current_order"], {"session": session})
    return None if packed is None else array("q", packed).tolist()


def _point(db: Connection, session: int) -> _Point | None:
    state = scalar(db, SQL["state"], {"session": session})
    return state and msgspec.msgpack.decode(state, type=_Point, strict=False)


def _store(db: Connection, session: int, point: _Point, order: bytes) -> None:
    values = {"session": session, "entries": point.findings.totals.entries, "order": order}
    db.execute(SQL["store"], values | {"state": msgspec.msgpack.encode(point)}).fetchall()


def _appended(db: Connection, session: int) -> list[Entry]:
    return list(starmap(Entry, db.execute(SQL["appended"], {"session": session})))


def _follows(point: _Point, appended: list[Entry]) -> bool:
    """Whether they are the next lines of the same log, and no earlier line names one as its parent."""
    before = point.open_end[-1]
    named = set(point.missing_parents)
    for entry in appended:
        named.add(entry.parent or ROOT)
        if entry.previous != before.id or entry.position != before.position + 1 or entry.depth or entry.id in named:
            return False
        before = entry
    return True


def _stays_on_main_path(db: Connection, session: int, point: _Point, appended: list[Entry]) -> bool:
    """Whether the main path goes on through the open end, and takes in all that was appended."""
    entries = point.open_end + appended
    outer = _outer_parents(db, session, entries)
    if any(outer.values()):
        return False
    # An earlier entry of the main path stands in for its start. A path that went back to one would miss the open end.
    earlier = {parent for parent, is_side in outer.items() if is_side is not None}
    rooted = [replace(entry, parent=ROOT) if entry.parent in earlier else entry for entry in entries]
    return not threads.side_branches(rooted, leaf=None)


def _outer_parents(db: Connection, session: int, entries: list[Entry]) -> dict[int, int | None]:
    """For each parent that is not among these entries: whether it is off the main path, or None if it is missing."""
    parents = {entry.parent for entry in entries if entry.parent} - {entry.id for entry in entries}
    return dict(db.execute(SQL["outer_parents"], {"session": session, "parents": json.dumps(list(parents))}).fetchall())


def _keeps_owners(db: Connection, values: dict[str, object], point: _Point, appended: list[Entry]) -> bool:
    """Owners go by where histories part. That stays as it is if this one had parted from the others already."""
    if values["others"] == "[]":
        return True
    last = point.open_end[-1]
    ids = json.dumps([entry.id for entry in (last, *appended)])
    is_later = all((entry.at or 0, entry.id) > (last.at or 0, last.id) for entry in appended)
    return is_later and not scalar(db, SQL["is_shared"], values | {"entries": ids})
