"""History that a fork copied under new ids, which no key can match to the original."""

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
_COPYING_MICROSECONDS = 2_000_000  # A fork's copies have their own times, or that of the fork.


def set_aside_copies(db: Connection, session: int) -> None:
    """Make them nobody's prompts, answers or requests. They stay where they are, and are still searched.

    A copy is a message that the fork had from its first moment, with the content of one of an ancestor's.
    """
    started_at = scalar(db, SQL["start_of_fork"], {"session": session})
    if started_at is None:
        return
    values = {"session": session, "until": started_at + _COPYING_MICROSECONDS}
    if scalar(db, SQL["has_early_answer"], values):
        db.execute(SQL["set_aside"].format_map(SQL), values).fetchall()


def reopen_forks(db: Connection, session: int) -> bool:
    """Have the forks of a session that has just arrived settled again. Returns whether it has any."""
    return bool(db.execute(SQL["reopen_forks"], {"session": session}).fetchall())
