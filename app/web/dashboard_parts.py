"""The dashboard's pieces of HTML. Each is drawn once for as long as the archive stays as it is."""

import re
import threading
import time
from functools import lru_cache
from typing import Any, Literal, cast, get_args

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from ...archive.store.change_stamp import change_stamp
from ...archive.transcripts.filters import Filters
from ..api import Archive
from . import dashboard
from .dashboard import Split
from .parameters import Filtered, TheArchive, is_empty
from .rendering import render

Page = Literal["overview", "activity_cards", "limits_card", "waste_card", "sessions", "failures", "waste", "windows"]
_PAGES_OF_THE_MOMENT = ("limits_card", "windows")  # They show the pace of the current window.
_DATE = re.compile(r"\d{4}-")
_CACHED_PAGES = 32

router = APIRouter()
# A request for a page that is being drawn waits for it, and does not draw it again.
_drawing = {name: threading.Lock() for name in get_args(Page)}


@router.get("/dashboard")
def page(
    archive: TheArchive,
    filters: Filtered,
    by: Split = "model",
    show: Page = "overview",
    of: str | None = None,
) -> HTMLResponse:
    """Show a page of the dashboard. `of` is the tool, the cause of waste or the model that it is about."""
    ends = (filters.get("since"), filters.get("until"))
    has_moving_end = any(end and not _DATE.match(str(end)) for end in ends)  # Such as "7d" or "today".
    minute = int(time.time() // 60) if has_moving_end or show in _PAGES_OF_THE_MOMENT else None
    with _drawing[show]:
        html = _drawn(archive, show, by, of, tuple(sorted(filters.items())), (change_stamp(archive.root), minute))
    return HTMLResponse(html)


@lru_cache(_CACHED_PAGES)
def _drawn(
    archive: Archive,
    show: Page,
    by: Split,
    of: str | None,
    filter_items: tuple[tuple[str, Any], ...],
    _version: object,
) -> bytes:
    """Draw a page. `_version` only keeps the cache from answering for an earlier state or time."""
    if is_empty(archive):
        return bytes(render("welcome").body)
    filters = cast(Filters, dict(filter_items))
    match show:
        case "overview":
            values = dashboard.overview(archive, by, filters)
        case "activity_cards":
            values = dashboard.activity_cards(archive, filters)
        case "limits_card":
            values = dashboard.limits_card(archive, filters)
        case "waste_card":
            values = dashboard.waste_card(archive, filters)
        case "sessions":
            values = dashboard.sessions(archive, of or None, filters)
        case "failures":
            values = dashboard.failures(archive, of or None, filters)
        case "waste":
            values = dashboard.waste(archive, of, filters)
        case "windows":
            values = dashboard.windows(archive, filters)
    return bytes(render(f"dashboard/{show}", by=by, of=of, filters=filters, **values).body)
