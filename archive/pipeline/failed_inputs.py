"""Why a file that the user named gave nothing, in words that say what to do, and its row in
`problems`.
"""

import sqlite3
from contextlib import suppress

from ..acquire import walker
from ..acquire.containers import ZIP_MAGIC
from ..acquire.copier import NOT_A_TRANSCRIPT
from ..acquire.walker import Place
from ..store import catalog
from ..store.catalog import Copy, FileKey, Seen

_END_BYTES = 512


def explain(places: list[Place], failures: list[tuple[str, str]]) -> list[tuple[str, str]]:
    named = {walker.printable(str(place.path)): place for place in places if place.named}
    return [
        (path, _diagnosis(named[path]) if reason == NOT_A_TRANSCRIPT and path in named else reason)
        for path, reason in failures
    ]


def record(source: sqlite3.Connection, places: list[Place], failures: list[tuple[str, str]]) -> None:
    """Each row stays until its path is read, or `gc` finds that there is no such file."""
    reasons = dict(failures)
    keys = [FileKey(place.host, walker.printable(str(place.path))) for place in places if place.named]
    copies = [Copy(key, Seen(None, error=reasons[key.path])) for key in keys if key.path in reasons]
    if copies:
        catalog.record(source, [], copies)


def _diagnosis(place: Place) -> str:
    start = end = b""
    with suppress(OSError), place.path.open("rb") as file:
        start = file.read(_END_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
        file.seek(max(place.path.stat().st_size - _END_BYTES, 0))
        end = file.read().rstrip()
    if start.startswith(ZIP_MAGIC):
        return f"{NOT_A_TRANSCRIPT} It is a ZIP, but no file in it is one."
    if start.startswith(b"<") and place.path.suffix.lower() in (".zip", ".json"):
        return f"{NOT_A_TRANSCRIPT} It is a web page, such as an expired download link gives."
    if start.startswith((b"[", b"{")) and not end.endswith((b"]", b"}")):
        return f"{NOT_A_TRANSCRIPT} It is JSON that ends early, as a download that was cut short does."
    return NOT_A_TRANSCRIPT
