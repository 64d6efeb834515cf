"""A session that its tool records in several forms. sources/retellings.py says what the parsers note of them."""

import json
from collections import Counter

import msgspec

from ..ids import public
from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)


class _Note(msgspec.Struct):
    entry: int
    rank: int
    words: str
    occurrence: int
    is_prompt: bool


def retire_poorer_forms(db: Connection, session: int) -> None:
    """Hide the messages of each turn that a richer form has too."""
    found = db.execute(SQL["notes"], {"prefix": f"{public(session)}/"})
    notes = [msgspec.json.decode(data, type=_Note) for (data,) in found]
    ranks = {note.rank for note in notes}
    if len(ranks) < 2:
        return
    prompts = Counter((note.rank, note.words) for note in notes if note.is_prompt)
    retold = [
        note.entry
        for note in notes
        if any(rank > note.rank and prompts[rank, note.words] >= note.occurrence for rank in ranks)
    ]
    db.execute(SQL["retire"], {"session": session, "entries": json.dumps(retold)}).fetchall()
