"""The pieces of HTML that the reader's script fetches and puts in place."""

import re
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from fastapi.responses import HTMLResponse

from ...archive.errors import NotFoundError, ThreadkeepError
from ...archive.search.ranker import Field
from ...archive.zones import chosen_zone
from ...schemas.transcripts import Page
from ..api import Archive
from .dashboard import Split, dashboard
from .parameters import Filtered, Limit, Offset, TheArchive
from .rendering import ZONE, render
from .turns import turns


async def _use_archive_zone(archive: TheArchive) -> None:
    """It is async so that it runs in the request's own context, which the route's thread inherits."""
    ZONE.set(chosen_zone(archive.root))


router = APIRouter(prefix="/parts", include_in_schema=False, dependencies=[Depends(_use_archive_zone)])
LIST_LENGTH = 50
PAGE_LENGTH = 120


def _is_empty(archive: Archive) -> bool:
    try:
        return not archive.sessions(limit=1)
    except NotFoundError:
        return True


@router.get("/list")
def listing(
    archive: TheArchive, filters: Filtered, q: str = "", field: Field | None = None, offset: Offset = 0, after: str = ""
) -> HTMLResponse:
    """Hits if there is a query, else sessions. `after` is the heading that the list so far ends under."""
    is_empty, query = _is_empty(archive), q.strip()
    found: list[Any] = []
    starred = []
    if query and not is_empty:
        unfinished = re.search(r"\w\w$", q) and not query.endswith((" OR", " NOT", " AND"))
        typed = query + "*" if unfinished else query
        found = archive.search(typed, limit=LIST_LENGTH + 1, offset=offset, field=field, **filters)
    elif not is_empty:
        found = archive.sessions(limit=LIST_LENGTH + 1, offset=offset, **filters)
        starred = archive.sessions(limit=offset + LIST_LENGTH, **(filters | {"starred": True}))
    return render(
        "list",
        found=found[:LIST_LENGTH],
        has_more=len(found) > LIST_LENGTH,
        q=q,
        field=field,
        filters=filters,
        unindexed=archive.unindexed() if query and not is_empty and not offset else 0,
        offset=offset,
        after=after,
        is_empty=is_empty,
        starred={session.session_id for session in starred},
    )


@router.get("/filters")
def filter_choices(archive: TheArchive) -> HTMLResponse:
    if _is_empty(archive):
        return HTMLResponse("")
    tags, collections = [count.tag for count in archive.tags()], [found.name for found in archive.collections()]
    return render("filters", facets=archive.facets(), tags=tags, collections=collections)


@router.get("/dashboard")
def charts(archive: TheArchive, filters: Filtered, by: Split = "model") -> HTMLResponse:
    if _is_empty(archive):
        return render("welcome")
    return render("dashboard", by=by, filters=filters, **dashboard(archive, by, filters))


def _read(archive: Archive, session: str, offset: int, limit: int, around: str | None, branch: str | None) -> Page:
    page = archive.page(session, offset=offset, limit=limit, around=around, branch=branch)
    # A result is shown inside its call, which may be many messages earlier.
    shown = {message.message_id for message in page.messages}
    for pairing in page.pairings.values():
        if around and pairing.result_message_id == page.target and pairing.call_message_id not in (None, *shown):
            moved = archive.page(session, limit=limit, around=pairing.call_message_id, branch=branch)
            return moved.model_copy(update={"target": page.target})
    return page


@router.get("/sessions/{session}")
def reader(archive: TheArchive, session: str, m: str | None = None, end: bool = False) -> HTMLResponse:
    page = _read(archive, session, -PAGE_LENGTH if end else 0, PAGE_LENGTH, m, None)
    parent = None
    with suppress(NotFoundError):
        parent = page.session.parent_session_id and archive.session(page.session.parent_session_id)
    return render(
        "session",
        page=page,
        turns=turns(page),
        branch=None,
        edges=("earlier", "later"),
        size=PAGE_LENGTH,
        marks=archive.annotations(page.session.session_id),
        parent=parent,
    )


@router.get("/sessions/{session}/messages")
def messages(
    archive: TheArchive,
    session: str,
    offset: Offset = 0,
    limit: Limit = PAGE_LENGTH,
    m: str | None = None,
    branch: str | None = None,
    edge: str | None = None,
) -> HTMLResponse:
    """`edge` is the end of the messages on show that these extend."""
    page = _read(archive, session, offset, limit, m, branch)
    edges = [edge] if edge else ["earlier", "later"]
    return render("messages", page=page, turns=turns(page), branch=branch, edges=edges, size=PAGE_LENGTH)


@router.get("/sessions/{session}/figures")
def figures(archive: TheArchive, session: str) -> HTMLResponse:
    try:
        resume = archive.resume(session)
    except ThreadkeepError:  # Its tool has no way to resume.
        resume = None
    return render("figures", profile=archive.profile(session), resume=resume)


@router.get("/sessions/{session}/family")
def family(archive: TheArchive, session: str) -> HTMLResponse:
    return render("family", tree=archive.tree(session))


@router.get("/sessions/{session}/prompts")
def prompts(archive: TheArchive, session: str) -> HTMLResponse:
    return render("prompts", prompts=archive.prompts(session), session=session)


@router.get("/sessions/{session}/marks")
def marks(archive: TheArchive, session: str) -> HTMLResponse:
    return render("marks", marks=archive.annotations(session))


@router.get("/messages/{message_id}/{number}")
def block(
    archive: TheArchive, message_id: str, number: Annotated[int, Path(ge=0)], whole: bool = False, prose: bool = False
) -> HTMLResponse:
    """What a folded line holds."""
    message = archive.message(message_id)
    if number >= len(message.blocks):
        raise NotFoundError("This message has changed. Reload the page.")
    found = message.blocks[number]
    result = message.results.get(found.call_id or "") if found.kind == "tool_call" else None
    return render("block", message=message, number=number, block=found, result=result, whole=whole, prose=prose)
