"""What the index says of the history that no parser understood."""

from typing import NamedTuple

from .generations import Connection, scalar
from .statements import statements

SQL = statements(__file__)


class Share(NamedTuple):
    """The records that one version of a tool wrote, and how many of them were not understood."""

    origin: str
    tool_version: str | None
    records: int
    bytes: int
    not_understood_records: int
    not_understood_bytes: int


class Kind(NamedTuple):
    source: str
    kind: str
    records: int
    bytes: int


def not_understood(index: Connection) -> dict[str, int]:
    """Count the records that were not understood, for each tool that has any."""
    if not scalar(index, SQL["has_not_understood"]):  # Every pass asks, and the view goes through every file.
        return {}
    return dict(index.execute(SQL["not_understood"]).fetchall())


def shares(index: Connection) -> list[Share]:
    return [Share(*row) for row in index.execute(SQL["shares"])]


def kinds(index: Connection, verdict: str) -> list[Kind]:
    """List the kinds that have this verdict. parse/accounting.py explains the verdicts."""
    return [Kind(*row) for row in index.execute(SQL["kinds"], {"verdict": verdict})]
