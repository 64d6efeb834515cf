"""The pieces of HTML that the reader's script fetches and puts in place."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from fastapi.responses import HTMLResponse

from ...archive.errors import NotFoundError, ThreadkeepError
from ...archive.search.documents import Field
from ...archive.zones import chosen_zone
from ...schemas.transcripts import Page
from ..api import Archive
from .dashboard import Split, dashboard
from .parameters import Filtered, Limit, Offset, TheArchive
from .rendering import ZONE, render
from .turns import turns


async def _use_archive_zone(archive: TheArchive) -> None:
    """Set the time zone for this request.

    It is async so that it runs in the request's own context, which the route's thread inherits.
    """
    ZONE.set(chosen_zone(archive.root))


router = APIRouter(
    prefix="/parts",
    include_in_schema=False,
    dependencies=[Depends(_use_archive_zone)],
)
LIST_LENGTH = 50
PAGE_LENGTH = 120


def _is_empty(archive: Archive) -> bool:
    try:
        return not archive.sessions(limit=1)
    except NotFoundError:
        return True


@router.get("/list")
def listing(
    archive: TheArchive,
    filters: Filtered,
    q: str = "",
    field: Field | None = None,
    offset: Offset = 0,
    after: str = "",
) -> HTMLResponse:
    """List hits if there is a query, else sessions. `after` is the last heading already on show."""
    is_empty = _is_empty(archive)
    found: list[Any] = []
    starred = []
    unindexed = 0
    if q.strip() and not is_empty:
        found = archive.search(
            q,
            limit=LIST_LENGTH + 1,
            offset=offset,
            field=field,
            **filters,
        )
        if offset == 0:
            unindexed = archive.unindexed()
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
        unindexed=unindexed,
        offset=offset,
        after=after,
        is_empty=is_empty,
        starred={session.session_id for session in starred},
    )


@router.get("/filters")
def filter_choices(archive: TheArchive) -> HTMLResponse:
    if _is_empty(archive):
        return HTMLResponse("")
    tags = [count.tag for count in archive.tags()]
    collections = [found.name for found in archive.collections()]
    return render("filters", facets=archive.facets(), tags=tags, collections=collections)


@router.get("/dashboard")
def charts(archive: TheArchive, filters: Filtered, by: Split = "model") -> HTMLResponse:
    if _is_empty(archive):
        return render("welcome")
    return render("dashboard", by=by, filters=filters, **dashboard(archive, by, filters))


def _read_page(
    archive: Archive,
    session: str,
    offset: int,
    limit: int,
    around: str | None,
    branch: str | None,
) -> Page:
    """Read a page.

    A result is shown inside its call, so a page around a result must hold that call.
    """
    page = archive.page(session, offset=offset, limit=limit, around=around, branch=branch)
    if not around:
        return page
    shown = {message.message_id for message in page.messages}
    for pairing in page.pairings.values():
        call = pairing.call_message_id
        if pairing.result_message_id == page.target and call is not None and call not in shown:
            around_call = archive.page(session, limit=limit, around=call, branch=branch)
            return around_call.model_copy(update={"target": page.target})
    return page


@router.get("/sessions/{session}")
def reader(
    archive: TheArchive,
    session: str,
    m: str | None = None,
    end: bool = False,
) -> HTMLResponse:
    """Show a session from its start, from its `end`, or around the message `m`."""
    offset = -PAGE_LENGTH if end else 0
    page = _read_page(archive, session, offset, PAGE_LENGTH, around=m, branch=None)
    parent = None
    if page.session.parent_session_id:
        with suppress(NotFoundError):
            parent = archive.session(page.session.parent_session_id)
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
    """Show more messages. `edge` says whether they come earlier or later than those on show."""
    page = _read_page(archive, session, offset, limit, m, branch)
    edges = [edge] if edge else ["earlier", "later"]
    return render(
        "messages",
        page=page,
        turns=turns(page),
        branch=branch,
        edges=edges,
        size=PAGE_LENGTH,
    )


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
    archive: TheArchive,
    message_id: str,
    number: Annotated[int, Path(ge=0)],
    whole: bool = False,
    prose: bool = False,
) -> HTMLResponse:
    """Show the block that a folded line stands for."""
    message = archive.message(message_id)
    if number >= len(message.blocks):
        raise NotFoundError("This message has changed. Reload the page.")
    found = message.blocks[number]
    result = message.results.get(found.call_id or "") if found.kind == "tool_call" else None
    return render(
        "block",
        message=message,
        number=number,
        block=found,
        result=result,
        whole=whole,
        prose=prose,
    )
