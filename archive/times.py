"""Stored times are whole microseconds since 1970, UTC."""

import time
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_LAST_SECOND = 253_402_214_400  # The last day of the year 9999.
_LAST_MICROSECOND = _LAST_SECOND * 1_000_000


def now() -> int:
    return time.time_ns() // 1000


def from_datetime(moment: datetime) -> int:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - EPOCH) // MICROSECOND


def from_iso(text: object) -> int | None:
    """Read an ISO 8601 time since 1970. Anything else gives None: no time is invented."""
    try:
        moment = datetime.fromisoformat(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    micros = (moment - EPOCH) // MICROSECOND
    return micros if 0 < micros < _LAST_MICROSECOND else None


def from_seconds(seconds: object) -> int | None:
    if isinstance(seconds, str) and seconds.replace(".", "", 1).isdecimal():
        seconds = float(seconds)
    if isinstance(seconds, int | float) and 0 < seconds < _LAST_SECOND:
        return round(seconds * 1e6)
    return None


def to_datetime(micros: int | None) -> datetime | None:
    return None if micros is None else EPOCH + micros * MICROSECOND
