"""The one time zone in which dates are read and times are shown: the `timezone` setting, else this
machine's.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .config import load_settings
from .errors import UsageError

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

_ADVICE = "Give one such as Europe/Paris or UTC, with --timezone or as `timezone` in settings.toml."
_WEEK = 7 * 86_400
_YEAR = 366 * 86_400


def chosen_zone(root: Path, name: str | None = None) -> "ZoneInfo | None":
    """Return the named zone, else the configured one.

    None stands for this machine's, as in `astimezone`.
    """
    settings = root / "settings.toml"
    if not name and settings.exists():
        name = load_settings(root).timezone
    if not name:
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise UsageError(f"{name!r} is not the name of a time zone. {_ADVICE}") from None


def zone_name(root: Path, name: str | None = None) -> str:
    """Name the chosen zone, for DuckDB and Prefect, which know zones only by name."""
    zone = chosen_zone(root, name)
    return zone.key if zone else _machine_zone(time.tzname, time.timezone)


@cache
def _machine_zone(*_cache_key: object) -> str:
    """Find a zone that keeps the time that this machine's clock shows.

    TZ may give rules and no name.
    """
    from zoneinfo import ZoneInfo

    now = int(time.time())
    moments = range(now - _YEAR, now, _WEEK)
    for name in _candidates():
        with suppress(LookupError, ValueError, OSError):
            zone = ZoneInfo(name)
            if all(_agrees_with_clock(zone, moment) for moment in moments):
                return name
    raise UsageError(f"This machine's time zone has no name. {_ADVICE}")


def _agrees_with_clock(zone: "ZoneInfo", moment: int) -> bool:
    local_offset = timedelta(seconds=time.localtime(moment).tm_gmtoff)
    return datetime.fromtimestamp(moment, zone).utcoffset() == local_offset


def _candidates() -> Iterator[str]:
    import warnings
    from zoneinfo import available_timezones

    from tzlocal import get_localzone_name

    named = None
    with suppress(LookupError, ValueError, OSError), warnings.catch_warnings(action="ignore"):
        named = get_localzone_name()
    if named:
        yield named
    yield "UTC"
    # Of zones that agree today, a fixed offset or a bare rule has the least history of its own.
    yield from sorted(available_timezones(), key=lambda name: (_is_a_place(name), name))


def _is_a_place(name: str) -> bool:
    return "/" in name and not name.startswith("Etc/")
