"""The insights stage: what is worked out from whole sessions, and the prices of their models.

Only what needs text, or a walk through a session in order, is stored. The rest is in schemas/views.
"""

import json
import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..store import generations
from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import prices

if TYPE_CHECKING:
    from .progress import Progress

logger = logging.getLogger(__name__)
SQL = statements(__file__)
VERSION = "3"  # Raise it when an algorithm changes, and the next pass does every session again.
BATCH_MESSAGES = 150_000
_SESSION_OVERHEAD = 20  # A session costs as much as this many messages, however few it has.


class Converged(NamedTuple):
    sessions: int
    more: bool
    failed: dict[int, str]  # Sessions that met a bug, and where.


class _Session(NamedTuple):
    id: int
    input_hash: str
    messages: int
    cwd: str | None
    worktree: str | None
    has_calls: bool


def pending(db: Connection, skip: frozenset[int] = frozenset()) -> int:
    """Count the sessions and models that need work. `skip` are sessions that are still being written."""
    sessions = scalar(db, SQL["count_pending"].format(pending=SQL["pending"]), _pending_values(skip))
    return int(sessions) + prices.pending(db)


def converge(generation: Path, skip: frozenset[int] = frozenset()) -> Converged:
    """Work out the insights of one bounded batch of pending sessions."""
    with generations.writing(generation) as db:
        db.execute(SQL["small_cache"])
        rows = db.execute(SQL["list_pending"].format(pending=SQL["pending"]), _pending_values(skip))
        waiting = [_Session(*row) for row in rows]
        batch = _first_batch(waiting)

        prices.price_models(db)

        failed = _work_out_isolating_bugs(db, batch) if batch else {}
    logger.debug("Worked out the insights of %d of %d pending sessions", len(batch) - len(failed), len(waiting))
    return Converged(len(batch), len(batch) < len(waiting), failed)


def _pending_values(skip: frozenset[int]) -> dict[str, str]:
    return {"version": VERSION, "skip": json.dumps(list(skip))}


def _first_batch(waiting: list[_Session]) -> list[_Session]:
    messages = 0
    for count, session in enumerate(waiting):
        if messages >= BATCH_MESSAGES:
            return waiting[:count]
        messages += session.messages + _SESSION_OVERHEAD
    return waiting


def _work_out_isolating_bugs(db: Connection, sessions: list[_Session]) -> dict[int, str]:
    """Do the sessions together. After a bug, do each half apart, until only the sessions that meet it are left."""
    bug = generations.attempt(db, partial(_work_out, db, sessions))
    if not bug:
        return {}
    if len(sessions) == 1:
        logger.info("Could not work out the insights of session %016x: %s", sessions[0].id, bug)
        return {sessions[0].id: bug}
    half = len(sessions) // 2
    return _work_out_isolating_bugs(db, sessions[:half]) | _work_out_isolating_bugs(db, sessions[half:])


def _work_out(db: Connection, sessions: list[_Session]) -> None:
    # A sync with nothing new, and `status`, start faster without these.
    from ..store.pages import Bodies
    from . import edits, failures, profiles, progress, refs

    bodies = Bodies(db)
    finder = refs.Finder(db, bodies)
    for session, done in _with_figures(db, sessions):
        bounds = done.bounds(session.id)
        edited_paths = []
        if session.has_calls:  # Most chats have none.
            edited_paths = edits.record(db, bodies, bounds, edits.Place(session.cwd, session.worktree), VERSION)
            failures.record(db, bodies, bounds, VERSION)
        profiles.record(db, session.id, done, edited_paths)
        finder.read(bounds)
        progress.save(db, session.id, done)
        db.execute(SQL["receipt"], {"session": session.id, "input_hash": session.input_hash, "version": VERSION})
    finder.flush()


def _with_figures(db: Connection, sessions: list[_Session]) -> list[tuple[_Session, "Progress"]]:
    """Give each session its figures as of now, and how much of the rest is done already."""
    from . import figures, progress

    bases = {session.id: repr((VERSION, session.cwd, session.worktree)) for session in sessions}
    found = {}
    for session in sessions:
        done = progress.load(db, session.id, bases[session.id])
        if done and figures.add_appended(db, session.id, done.figures, done.after_doc):
            found[session.id] = done
    whole = [session for session in sessions if session.id not in found]
    fresh = figures.figures_of(db, [session.id for session in whole], sum(session.messages for session in whole))
    found |= {session.id: progress.Progress(bases[session.id], fresh[session.id]) for session in whole}
    return [(session, found[session.id]) for session in sessions]
