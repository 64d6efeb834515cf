"""Live SQLite databases, read through a consistent snapshot."""

from pathlib import Path

from threadkeep.archive.acquire.containers import Member

MAGIC = b"SQLite format 3\0"


def as_text(root: Path, path: str, file: Member) -> Member | None:
    """The database's transcript tables as a JSON-lines file. None if no source knows it."""
    return None
