"""The time zone whose days the reports count."""

from pathlib import Path
from zoneinfo import ZoneInfo

from threadkeep.archive.errors import UsageError
from threadkeep.archive.home import load_settings


def zone_name(root: Path, chosen: str | None = None) -> str:
    """`chosen`, else the `timezone` setting, else this machine's. It has a name, so it knows its daylight saving."""
    settings = root / "settings.toml"
    # Loading the settings costs a third of a report.
    if not chosen and settings.exists() and b"timezone" in settings.read_bytes():
        chosen = load_settings(root).timezone
    try:
        if not chosen:
            from tzlocal import get_localzone_name

            chosen = get_localzone_name() or "UTC"
        return ZoneInfo(chosen).key
    except (LookupError, ValueError, OSError):
        subject = repr(chosen) if chosen else "This machine's time zone"
        advice = "Give one such as Europe/Paris or UTC, with --timezone or as `timezone` in settings.toml."
        raise UsageError(f"{subject} is not the name of a time zone. {advice}") from None
