"""Prompts that are known only from a tool's prompt history. They stand in for a transcript that was deleted."""

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)


def retire_if_transcribed(db: Connection, session: int) -> None:
    """Hide the session's prompts from the history once it has a transcript, which holds them too."""
    key = {"session": session}
    if scalar(db, SQL["has_both"], key):
        db.execute(SQL["remove_entries"], key)
        db.execute(SQL["retire_copies"], key)
