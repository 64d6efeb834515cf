"""The insights stage: what is worked out from whole sessions, and the prices of their models."""

from pathlib import Path
from typing import NamedTuple

from threadkeep.archive.insights import prices
from threadkeep.archive.store import derived
from threadkeep.archive.store.derived import Connection


class Converged(NamedTuple):
    sessions: int
    more: bool


def owed(db: Connection) -> int:
    return prices.owed(db)


def converge(generation: Path) -> Converged:
    """One bounded batch."""
    with derived.writing(generation) as db:
        prices.price_models(db)
    return Converged(0, False)
