"""Checking and listing the prices that the user sets. store/prices.py stores them."""

from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..store import prices
from ..times import to_datetime
from ..transcripts.filters import Moment, moment
from ..zones import chosen_zone

_HIGHEST_RATE = 1_000_000


def set_price(
    root: Path,
    model: str,
    *,
    input: float,
    output: float,
    cache_read: float | None,
    cache_write: float | None,
    cache_write_1h: float | None,
    since: Moment | None,
) -> None:
    """Store a model's rates, in US dollars per million tokens, with defaults for the cache lanes."""
    if cache_read is None:
        cache_read = input
    if cache_write is None:
        cache_write = input
    if cache_write_1h is None:
        cache_write_1h = cache_write
    rates = {
        "input": input,
        "output": output,
        "cache_read": cache_read,
        "cache_write": cache_write,
        "cache_write_1h": cache_write_1h,
    }
    if not all(0 <= rate <= _HIGHEST_RATE for rate in rates.values()):
        raise UsageError(f"A price is a number of dollars from 0 to {_HIGHEST_RATE:,}.")
    start = moment(since, chosen_zone(root)) if since else 0
    prices.set_price(root, prices.Price(model=model, since=start, **rates))


def list_prices(root: Path) -> list[dict[str, Any]]:
    """Return each price as a mapping. `since` is None for one that has always applied."""
    return [price._asdict() | {"since": to_datetime(price.since or None)} for price in prices.prices(root)]
