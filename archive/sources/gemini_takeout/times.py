"""The times in Takeout's HTML, which are local, and written in the account's language."""

import re
from datetime import datetime

from ...times import from_datetime

# In English, French, German, Dutch, Spanish, Portuguese and Italian.
_MONTHS = (
    "jan|ene|gen",
    "feb|f[eé]v",
    "m[aä]r|mrt",
    "a[pbv]r",
    "ma[yig]|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ago|aoû",
    "se[pt]",
    "o[cktu]t",
    "nov",
    "d[eé][cz]|dic",
)
# Hours east of UTC. Takeout writes other zones as GMT+8; IST and the like name more than one.
_ZONES = {
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SGT": 8,
    "HKT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "BRT": -3,
    "ADT": -3,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "AKDT": -8,
    "AKST": -9,
    "HST": -10,
}
TIME = (
    r"(?P<date>.{0,40}?\d{4}.{0,20}?)"
    r"(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)"
    r"\s*(?:(?P<half>[AaPp])\.?\s?[Mm]\b\.?)?"
    r"\s*(?P<zone>[^\W\d]{0,6})"
    r"(?:(?P<sign>[+−-])(?P<zone_hours>\d\d?)(?::(?P<zone_minutes>\d\d))?)?"
)
# Words for a.m. and p.m. that come before the time.
_HALVES = {"오전": "a", "上午": "a", "凌晨": "a", "오후": "p", "下午": "p", "晚上": "p"}


def from_written(written: str) -> int | None:
    """Read a time. It is None where the month's name is unknown, or the zone or the order of the date is ambiguous."""
    found = re.fullmatch(TIME, written)
    if not found or found["zone"] not in _ZONES:
        return None
    try:
        year, month, day = _date(found["date"])
        local = datetime(year, month, day, _hour(found), int(found["minute"]), int(found["second"]))
    except ValueError:
        return None
    return from_datetime(local) - round(_hours_east(found) * 3600) * 1_000_000


def _date(written: str) -> tuple[int, int, int]:
    """Return the year, the month and the day, or raise ValueError."""
    numbers = [int(number) for number in re.findall(r"\d+", written)]
    for month, name in enumerate(_MONTHS, 1):
        if re.search(name, written.lower()):
            day, year = sorted(numbers)
            return year, month, day
    first, month, last = numbers
    if first > 31:
        return first, month, last
    if "." in written:
        return last, month, first
    raise ValueError("The day and the month may be in either order.")


def _hour(found: re.Match[str]) -> int:
    hour = int(found["hour"])
    half = found["half"] or next((letter for word, letter in _HALVES.items() if word in found["date"]), None)
    if not half:
        return hour
    return hour % 12 + (12 if half.lower() == "p" else 0)


def _hours_east(found: re.Match[str]) -> float:
    if not found["sign"]:
        return _ZONES[found["zone"]]
    hours = int(found["zone_hours"]) + int(found["zone_minutes"] or 0) / 60
    return hours if found["sign"] == "+" else -hours
