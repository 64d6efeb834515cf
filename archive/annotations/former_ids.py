"""Moving notes, tags and the like to a session or a message whose id a parser's fix has changed."""

from pathlib import Path

from ..store import durable_db, generations
from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)


def follow(root: Path, generation: Path) -> None:
    """Replace each former id in user.db with the present one."""
    with generations.reading(generation) as index:
        if not scalar(index, SQL["any"]):
            return
        with durable_db.connect(root, "user") as user:
            for table, column in user.execute(SQL["id_columns"]).fetchall():
                used = user.execute(SQL["used"].format(table=table, column=column)).fetchall()
                pairs = [{"former": former, "present": present_id(index, former)} for (former,) in used]
                moves = [pair for pair in pairs if pair["present"] != pair["former"]]
                if moves:
                    with durable_db.transaction(user):
                        user.executemany(SQL["move"].format(table=table, column=column), moves)


def present_id(index: Connection, former: int) -> int:
    """Return the id that a session or a message has now."""
    return int(scalar(index, SQL["present"], {"former": former}) or former)
