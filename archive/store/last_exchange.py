"""How the last exchange ended. Nobody watches one that runs in the background, so `status` and `doctor` tell."""

import json
from contextlib import suppress
from pathlib import Path

from .. import times
from .files import write_durably

_FILE = "pipeline.exchange"
_STALE_DAYS = 2


def note(root: Path, warnings: list[str]) -> None:
    with suppress(OSError):
        write_durably(root / _FILE, [json.dumps({"at": times.now(), "warnings": warnings}).encode()])


def checkup(root: Path) -> tuple[str, str]:
    """Return the state of the last exchange, which is ok or warning, and the words for it."""
    try:
        noted = json.loads((root / _FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return "warning", "Nothing was exchanged through the shared folder yet. Run `threadkeep merge`."
    at = times.EPOCH + noted["at"] * times.MICROSECOND
    warnings = noted["warnings"]
    if ((times.now() - noted["at"]) * times.MICROSECOND).days >= _STALE_DAYS:
        warnings.append("Run `threadkeep merge` to catch up.")
    return "warning" if warnings else "ok", " ".join([f"The last exchange was on {at:%Y-%m-%d}.", *warnings])
