"""The user's own prices. The views read them at query time, so a change costs no parsing."""

from pathlib import Path
from typing import NamedTuple

from . import durable_db
from .statements import statements

SQL = statements(__file__)


class Price(NamedTuple):
    """US dollars per million tokens."""

    model: str
    since: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def set_price(root: Path, price: Price) -> None:
    """Store the price, in place of one for the same model and date."""
    durable_db.create(root)
    with durable_db.connect(root, "user") as db:
        db.execute(SQL["set"], price._asdict())


def unset_price(root: Path, model: str) -> int:
    """Remove all of the model's prices, and return how many there were."""
    with durable_db.connect(root, "user") as db:
        return db.execute(SQL["unset"], {"model": model}).rowcount


def prices(root: Path) -> list[Price]:
    """List the prices by model and date."""
    with durable_db.connect(root, "user") as db:
        return [Price(*row) for row in db.execute(SQL["list"])]
