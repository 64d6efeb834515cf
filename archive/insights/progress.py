"""Where insights left off in a long session, so that an append costs only its own messages."""

import msgspec
from msgspec import Struct

from ..store.generations import Connection
from ..store.statements import statements
from .figures import Figures

SQL = statements(__file__)


class Progress(Struct, array_like=True):
    basis: str  # The algorithm and the session's folders. Under another, all is done again.
    figures: Figures
    prompt: str = ""  # The start of the first prompt, and of the last answer.
    answer: str = ""
    # The copies and calls up to these rows are done.
    after_doc: int = 0
    after_call: int = 0

    def bounds(self, session: int) -> dict[str, int]:
        return {"session": session, "after_doc": self.after_doc, "after_call": self.after_call}


def load(db: Connection, session: int, basis: str) -> Progress | None:
    for after_call, state in db.execute(SQL["load"], {"session": session}).fetchall():
        progress = msgspec.msgpack.decode(state, type=Progress)
        progress.after_call = after_call
        if progress.basis == basis:
            return progress
    return None


def save(db: Connection, session: int, progress: Progress) -> None:
    """Note that all of the session is done, if lineage keeps a resume point for it."""
    for last_doc, last_call in db.execute(SQL["ends"], {"session": session}).fetchall():
        progress.after_doc = last_doc
        progress.after_call = last_call
        db.execute(SQL["save"], progress.bounds(session) | {"state": msgspec.msgpack.encode(progress)})
