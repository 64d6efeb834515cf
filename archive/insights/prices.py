"""Built-in prices, from genai-prices' bundled data, laid out as rows that SQL can join."""

import importlib.util
import logging
import os
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import times
from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import price_list

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, PriceVariant

logger = logging.getLogger(__name__)
SQL = statements(__file__)
VERSION = 1  # Raise it when the rules here or in price_list.py change, and the next pass prices every model again.
_NO_LIMIT = 1 << 62
_DAY_SECONDS = 86_400
_FIRST_DAY = date(1970, 1, 1)
_TIER_KEYS = ("service_tier", "speed", "processing")  # What different providers call a request's tier.
# Tiers that the list lacks, as multiples of the standard rate. These are from Anthropic's page on fast mode and,
# for Opus 4.7, from OpenRouter's entry in the list.
_TIER_MULTIPLES = {("claude-opus-4-6", "fast"): 6, ("claude-opus-4-7", "fast"): 6}


class Scope(NamedTuple):
    """The requests that a rate applies to, by date, time of day and prompt size."""

    since: int = 0
    until: int = _NO_LIMIT
    from_second: int = 0
    to_second: int = _DAY_SECONDS
    above: int = -1
    up_to: int = _NO_LIMIT


class Rate(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


_FREE = Rate(0, 0, 0, 0, 0)


def pending(db: Connection) -> int:
    """Count the models that have not been looked up in the installed price list."""
    return int(scalar(db, SQL["count_unpriced"], {"edition": _edition()}))


def price_models(db: Connection) -> None:
    """Store the rates of every pending model."""
    for model, provider, tier in db.execute(SQL["unpriced"], {"edition": _edition()}).fetchall():
        key = {"model": model, "provider": provider, "tier": tier}
        rows = [key | scope._asdict() | rate._asdict() for scope, rate in rates_of(model, provider, tier)]
        db.execute(SQL["clear_rates"], key)
        db.executemany(SQL["add_rate"], rows)
        db.execute(SQL["mark_priced"], key | {"edition": _edition()})
        logger.debug("Found %d rates for model %r, provider %r and tier %r", len(rows), model, provider, tier)


def rates_of(model: str, provider: str, tier: str) -> Iterator[tuple[Scope, Rate]]:
    """Yield the model's known rates, whose scopes do not overlap. "" is an unknown provider, or the standard tier."""
    if price_list.is_free(model, provider):
        yield Scope(), _FREE
        return
    listing = price_list.find(model, provider)
    if listing is None or (tier and not listing.has_tier_prices):
        return
    entry = listing.entry
    variants = [variant for variant in entry.price_variants or () if _is_for_tier(variant, tier)]
    for scope, moment in _scopes(entry, variants):
        size = scope.above + 1
        rate = _rate(entry, moment, size)
        if variants:
            rate = _tier_rate(entry, variants, moment, size)
        elif tier:
            multiple = _TIER_MULTIPLES.get((entry.id, tier))
            rate = Rate(*(price * multiple for price in rate)) if rate and multiple else None
        if rate:
            yield scope, rate


@cache
def _edition() -> str:
    """Identify the price list and our rules. Reading the package's version would cost more than a quiet sync."""
    spec = importlib.util.find_spec("genai_prices")
    folder = os.path.dirname(spec.origin) if spec and spec.origin else ""
    status = os.stat(os.path.join(folder, "data.py"))
    return f"{VERSION}:{status.st_size}:{status.st_mtime_ns}"


def _is_for_tier(variant: "PriceVariant", tier: str) -> bool:
    return any(variant.when == {key: tier} for key in _TIER_KEYS)


def _scopes(entry: "ModelInfo", variants: list["PriceVariant"]) -> Iterator[tuple[Scope, datetime]]:
    """Cut dates, times of day and prompt sizes wherever the price changes. Each part comes with a moment in it."""
    days = {_FIRST_DAY}
    seconds = {0, _DAY_SECONDS}
    sizes = {-1, _NO_LIMIT}
    conditional: list[Any] = [*entry.prices, *variants] if isinstance(entry.prices, list) else [*variants]
    for price in conditional:
        days.add(_first_day_of(price))
        if hasattr(price.constraint, "start_time"):
            for clock in (price.constraint.start_time, price.constraint.end_time):
                seconds.add(clock.hour * 3600 + clock.minute * 60 + clock.second)
    for prices in (entry.get_prices(_midnight(_FIRST_DAY)), *(price.prices for price in conditional)):
        for lane in Rate._fields:
            steps = getattr(getattr(prices, f"{lane}_mtok", None), "tiers", ())
            sizes.update(step.start for step in steps)

    midnights = [_midnight(day) for day in sorted(days)]
    periods = pairwise([0, *map(times.from_datetime, midnights[1:]), _NO_LIMIT])
    for midnight, (since, until) in zip(midnights, periods, strict=True):
        for (from_second, to_second), (above, up_to) in product(pairwise(sorted(seconds)), pairwise(sorted(sizes))):
            scope = Scope(since, until, from_second, to_second, above, up_to)
            yield scope, midnight + timedelta(seconds=from_second)


def _first_day_of(price: Any) -> date:
    return getattr(price.constraint, "start_date", _FIRST_DAY)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _tier_rate(entry: "ModelInfo", variants: list["PriceVariant"], moment: datetime, size: int) -> Rate | None:
    """Give a tier's rate.

    The list starts many tiers on the day when it first recorded them. Their first rate is taken to hold before that
    day too, for as long as the standard rate was the same.
    """
    first = min(variants, key=_first_day_of)
    recorded_at = max(moment, datetime.combine(_first_day_of(first), moment.timetz()))
    if _rate(entry, moment, size) != _rate(entry, recorded_at, size):
        return None
    return _rate(entry, recorded_at, size, first.when)


def _rate(entry: "ModelInfo", moment: datetime, size: int, context: Any = None) -> Rate | None:
    prices = entry.get_prices(moment, context)
    listed = {}
    for lane in Rate._fields:
        price = getattr(prices, f"{lane}_mtok", None)
        if price is not None:
            listed[lane] = _at_size(price, size)
    if "input" not in listed or "output" not in listed:
        return None
    # A provider with no price for a cache lane bills those tokens as input.
    listed.setdefault("cache_read", listed["input"])
    listed.setdefault("cache_write", listed["input"])
    # Resellers' entries often lack Claude's one-hour price, which is twice that of input.
    listed.setdefault("cache_write_1h", 2 * listed["input"] if "claude" in entry.id else listed["cache_write"])
    return Rate(**listed)


def _at_size(price: Any, prompt_tokens: int) -> float:
    for step in reversed(getattr(price, "tiers", ())):
        if prompt_tokens > step.start:
            return float(step.price)
    return float(getattr(price, "base", price))
