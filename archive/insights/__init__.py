"""The insights stage: what is worked out from whole sessions, and the prices of their models.

Only what needs text, or a walk through a session in order, is stored. The rest is in schemas/views.
"""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..store import generations
from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import prices

SQL = statements(__file__)
VERSION = "1"  # Raise it when an algorithm changes, and the next pass does every session again.
BATCH_MESSAGES = 150_000


class Converged(NamedTuple):
    sessions: int
    more: bool
    failed: dict[int, str]  # Sessions that met a bug, and where.


def pending(db: Connection, skip: frozenset[int] = frozenset()) -> int:
    """How many sessions and models need work. `skip` are sessions that are still being written."""
    return int(scalar(db, f"SELECT count(*) {SQL['owed']}", _owed_values(skip))) + prices.pending(db)


def converge(generation: Path, skip: frozenset[int] = frozenset()) -> Converged:
    """One bounded batch."""
    from ..store.pages import Bodies
    from . import edits, profiles, refs

    with generations.writing(generation) as db:
        prices.price_models(db)
        waiting = db.execute(SQL["next"].format(owed=SQL["owed"]), _owed_values(skip)).fetchall()
        bodies, finder = Bodies(db), refs.Finder(db)
        done = messages = 0
        failed = {}

        def work_out(session: int, input_hash: str, place: edits.Place) -> None:
            paths = edits.record(db, bodies, session, place, VERSION)
            profiles.record(db, session, paths)
            finder.read(bodies, session)
            db.execute(SQL["receipt"], (session, input_hash, VERSION))

        for session, input_hash, size, cwd, worktree in waiting:
            if messages >= BATCH_MESSAGES:
                break
            if bug := generations.attempt(db, partial(work_out, session, input_hash, edits.Place(cwd, worktree))):
                failed[session] = bug
            finder.flush_if_full()
            done += 1
            messages += size + 20
        finder.flush()
    return Converged(done, done < len(waiting), failed)


def _owed_values(skip: frozenset[int]) -> dict[str, str]:
    return {"version": VERSION, "skip": json.dumps(list(skip))}
