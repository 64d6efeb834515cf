"""Built-in prices, from genai-prices' bundled data, laid out as rows that SQL can join."""

import importlib.util
import os
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise
from typing import Any

from .. import times
from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
_FOREVER, _DAY = 1 << 62, 86_400
_LANES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


@cache
def _edition() -> str:
    """Changes when the price list does. Reading the package's version would cost more than a quiet sync."""
    spec = importlib.util.find_spec("genai_prices")
    status = os.stat(os.path.join(os.path.dirname((spec and spec.origin) or ""), "data.py"))
    return f"{status.st_size}:{status.st_mtime_ns}"


def pending(db: Connection) -> int:
    return int(scalar(db, SQL["count_unpriced"], (_edition(),)))


def price_models(db: Connection) -> None:
    for (model,) in db.execute(SQL["unpriced"], (_edition(),)).fetchall():
        db.execute(SQL["clear"], (model,))
        db.executemany(SQL["add"], [(model, *rate) for rate in _rates(model)])
        db.execute(SQL["mark"], (_edition(), model))


def _rates(model: str) -> Iterator[tuple[Any, ...]]:
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, info = get_snapshot().find_provider_model(model.rpartition("/")[2], None, None, None)
    except LookupError:
        return
    constraints = [price.constraint for price in info.prices] if isinstance(info.prices, list) else []
    days = sorted({date(1970, 1, 2), *(day for c in constraints if (day := getattr(c, "start_date", None)))})
    clock = (getattr(c, name, None) for c in constraints for name in ("start_time", "end_time"))
    seconds = sorted({0, _DAY, *(t.hour * 3600 + t.minute * 60 + t.second for t in clock if t)})
    starts = [datetime.combine(day, time(), UTC) for day in days]
    for start, until in zip(starts, [*map(times.from_datetime, starts[1:]), _FOREVER], strict=True):
        since = 0 if start is starts[0] else times.from_datetime(start)
        for from_second, to_second in pairwise(seconds):
            prices = info.get_prices(start + timedelta(seconds=from_second))
            lanes = [getattr(prices, lane, None) for lane in _LANES]
            sizes = sorted({-1, _FOREVER, *(tier.start for lane in lanes for tier in getattr(lane, "tiers", ()))})
            for above, up_to in pairwise(sizes):
                fresh, output, read, write, hour = (_at_size(lane, above + 1) for lane in lanes)
                # A provider with no price for a cache lane bills those tokens as input.
                read, write = (fresh if lane is None else lane for lane in (read, write))
                yield since, until, from_second, to_second, above, up_to, fresh, output, read, write, hour or write


def _at_size(price: Any, prompt_tokens: int) -> float | None:
    if hasattr(price, "tiers"):
        price = next((tier.price for tier in reversed(price.tiers) if prompt_tokens > tier.start), price.base)
    return None if price is None else float(price)
