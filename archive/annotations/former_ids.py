"""Moving notes, tags and the like to a session or a message whose id a parser's fix has changed."""

import sqlite3
from pathlib import Path

from ..store import durable_db, generations
from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
_ON_MESSAGES = ("notes", "labels", "collection_members")


def follow(root: Path, generation: Path) -> None:
    """Replace each former id in user.db with the present one."""
    with generations.reading(generation) as index:
        if scalar(index, SQL["any"]):
            with durable_db.connect(root, "user") as user:
                follow_in(index, user)


def follow_in(index: Connection, user: sqlite3.Connection) -> None:
    """Do the same in any user.db, such as a copy of another archive's."""
    _follow_messages(index, user)
    for table, column in user.execute(SQL["id_columns"]).fetchall():
        used = user.execute(SQL["used"].format(table=table, column=column)).fetchall()
        pairs = [{"former": former, "present": present_id(index, former)} for (former,) in used]
        moves = [pair for pair in pairs if pair["present"] != pair["former"]]
        if moves:
            with durable_db.transaction(user):
                user.executemany(SQL["move"].format(table=table, column=column), moves)


def _follow_messages(index: Connection, user: sqlite3.Connection) -> None:
    """Where one session has become several, move a note on a message to the one that has that message."""
    for table in _ON_MESSAGES:
        for session, message in user.execute(SQL["on_messages"].format(table=table)).fetchall():
            owner = scalar(index, SQL["new_owner"], {"session": session, "message": present_id(index, message)})
            if owner:
                with durable_db.transaction(user):
                    values = {"owner": owner, "session": session, "message": message}
                    user.execute(SQL["move_to_owner"].format(table=table), values)


def present_id(index: Connection, former: int) -> int:
    """Return the id that a session or a message has now."""
    return int(scalar(index, SQL["present"], {"former": former}) or former)
