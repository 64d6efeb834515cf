"""The one time zone in which dates are read and times are shown: the `timezone` setting, else this machine's."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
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
    """The zone with this name, else that of the setting. None stands for this machine's, as it does in `astimezone`."""
    settings = root / "settings.toml"
    # Loading the settings costs a third of a report.
    if not name and settings.exists() and b"timezone" in settings.read_bytes():
        name = load_settings(root).timezone
    if not name:
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise UsageError(f"{name!r} is not the name of a time zone. {_ADVICE}") from None


def zone_name(root: Path, name: str | None = None) -> str:
    """For DuckDB and Prefect, which know zones only by name."""
    zone = chosen_zone(root, name)
    return zone.key if zone else _machine_zone(time.tzname, time.timezone)


@cache
def _machine_zone(*_: object) -> str:
    """A zone that keeps the time that this machine's clock shows. TZ may give rules and no name."""
    from zoneinfo import ZoneInfo

    now = int(time.time())
    offsets = {moment: time.localtime(moment).tm_gmtoff for moment in range(now - _YEAR, now, _WEEK)}
    for name in _candidates():
        with suppress(LookupError, ValueError, OSError):
            zone = ZoneInfo(name)
            found = (datetime.fromtimestamp(moment, zone).utcoffset() for moment in offsets)
            if all(
                one is not None and one.total_seconds() == other
                for one, other in zip(found, offsets.values(), strict=True)
            ):
                return name
    raise UsageError(f"This machine's time zone has no name. {_ADVICE}")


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
    yield from sorted(available_timezones(), key=lambda name: ("/" in name and not name.startswith("Etc/"), name))
