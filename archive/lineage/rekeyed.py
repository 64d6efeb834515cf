"""History that a fork copied under new ids, which no key can match to the original."""

from typing import Any

from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import resuming

SQL = statements(__file__)
_COPYING_MICROSECONDS = 2_000_000  # A fork's copies have their own times, or that of the fork.


def set_aside_copies(db: Connection, session: int, given: dict[str, Any]) -> None:
    """Make them nobody's prompts, answers or requests. They stay where they are, and are still searched.

    A copy is a message that the fork had from its first moment, with the content of one of an ancestor's.
    """
    # A fork that points at its history has copied none.
    if not _is_dated_fork(given) or "base" in given:
        return
    started_at = given["started_at"]
    values = {
        "session": session,
        "since": started_at - _COPYING_MICROSECONDS,
        "until": started_at + _COPYING_MICROSECONDS,
    }
    if scalar(db, SQL["has_early_answer"], values):
        db.execute(SQL["set_aside"].format_map(SQL), values).fetchall()


def may_still_copy(given: dict[str, Any], last_at: int | None) -> bool:
    """Whether a session with these attributes is a fork that has not got past its first moment."""
    return _is_dated_fork(given) and (last_at or 0) <= given["started_at"] + _COPYING_MICROSECONDS


def _is_dated_fork(given: dict[str, Any]) -> bool:
    return "parent" in given and "started_at" in given


def reopen_forks(db: Connection, session: int, known_until: int | None) -> bool:
    """Have the forks settled again that may have copied what the session has just gained. Returns whether it has any.

    `known_until` is where the session ended before.
    """
    forks = db.execute(SQL["reopen_forks"], {"session": session, "known_until": known_until or 0}).fetchall()
    for (fork,) in forks:
        resuming.drop(db, fork)
    return bool(forks)
