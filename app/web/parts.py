"""The pieces of HTML that the reader's script fetches and puts in place."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from fastapi.responses import HTMLResponse, PlainTextResponse

from ...archive.errors import NotFoundError, ThreadkeepError
from ...archive.search.fields import Field
from ...archive.store.change_stamp import change_stamp
from ...archive.store.keepers import keeper
from ...archive.zones import chosen_zone
from ...schemas.transcripts import Page
from ..api import Archive
from . import dashboard_parts
from .parameters import Filtered, Limit, Offset, TheArchive, is_empty, wait_for_sql
from .rendering import ZONE, render
from .turns import turns, with_citations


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
router.include_router(dashboard_parts.router)
LIST_LENGTH = 50
PAGE_LENGTH = 120
_USES_SQL = [Depends(wait_for_sql)]


def pulse_of(archive: Archive) -> str:
    """Return a text that changes when the archive does, or when its watcher starts or stops."""
    return f"{change_stamp(archive.root)} {keeper(archive.root)}"


@router.get("/pulse")
def pulse(archive: TheArchive) -> PlainTextResponse:
    return PlainTextResponse(pulse_of(archive))


@router.get("/health")
def health(archive: TheArchive) -> HTMLResponse:
    return render("health", status=archive.status())


@router.get("/list")
def listing(
    archive: TheArchive,
    filters: Filtered,
    q: str = "",
    field: Field | None = None,
    offset: Offset = 0,
    limit: Limit = LIST_LENGTH,
    after: str = "",
) -> HTMLResponse:
    """List hits if there is a query, else sessions. `after` is the last heading already on show."""
    has_nothing = is_empty(archive)
    found: list[Any] = []
    unindexed = 0
    if q.strip() and not has_nothing:
        found = archive.search(
            q,
            limit=limit + 1,
            offset=offset,
            field=field,
            **filters,
        )
        if offset == 0:
            unindexed = archive.unindexed()
    elif not has_nothing:
        found = archive.sessions(limit=limit + 1, offset=offset, **filters)
    return render(
        "list",
        found=found[:limit],
        has_more=len(found) > limit,
        q=q,
        field=field,
        filters=filters,
        unindexed=unindexed,
        offset=offset,
        after=after,
        is_empty=has_nothing,
    )


@router.get("/filters")
def filter_choices(archive: TheArchive) -> HTMLResponse:
    if is_empty(archive):
        return HTMLResponse("")
    tags = [count.tag for count in archive.tags()]
    collections = [found.name for found in archive.collections()]
    return render("filters", facets=archive.facets(), tags=tags, collections=collections)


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


def _page_at(
    archive: TheArchive,
    session: str,
    m: str | None = None,
    at: str | None = None,
    end: bool = False,
) -> Page:
    """Read the page that an address names: around the place `at`, around the message `m`, or at an end."""
    if at:
        with suppress(NotFoundError):  # The place is older than the archive's view of the session.
            return _with_target(archive, archive.page(session, limit=PAGE_LENGTH, around=at), m)
    offset = -PAGE_LENGTH if end else 0
    return _read_page(archive, session, offset, PAGE_LENGTH, around=m, branch=None)


def _with_target(archive: Archive, page: Page, message: str | None) -> Page:
    """Make `message` the target of a page that was read around another, also if a side branch holds it."""
    holders = set()
    if message and page.branches:
        around_message = archive.page(page.session.session_id, limit=1, around=message)
        holders = {branch.branch_id for branch in around_message.branches if branch.holds_target}
    branches = [branch.model_copy(update={"holds_target": branch.branch_id in holders}) for branch in page.branches]
    return page.model_copy(update={"target": message, "branches": branches})


AddressedPage = Annotated[Page, Depends(_page_at)]


def _render_page(template: str, page: Page, **values: Any) -> HTMLResponse:
    usual = {"branch": None, "edges": ("earlier", "later"), "opens_target": True}
    return render(template, page=page, turns=list(turns(page)), size=PAGE_LENGTH, **(usual | values))


@router.get("/sessions/{session}")
def reader(archive: TheArchive, page: AddressedPage, at: str | None = None) -> HTMLResponse:
    """Show a session, with its heading and its side panel."""
    session = page.session
    parent = None
    if session.parent_session_id:
        with suppress(NotFoundError):
            parent = archive.session(session.parent_session_id)
    return _render_page(
        "session",
        page,
        opens_target=not at,
        marks=archive.annotations(session.session_id),
        parent=parent,
        starting_message=archive.starting_message(session.session_id) if parent else None,
    )


@router.get("/sessions/{session}/thread")
def thread(page: AddressedPage, at: str | None = None) -> HTMLResponse:
    """Show the messages of `reader` alone. At a kept place, the address says what is open."""
    return _render_page("messages", page, opens_target=not at)


@router.get("/sessions/{session}/tail")
def tail(archive: TheArchive, session: str, offset: Offset, limit: Limit) -> HTMLResponse:
    """Show the messages from `offset` on, and the session's title and length as they are now."""
    return _render_page("tail", archive.page(session, offset=offset, limit=limit), edges=["later"])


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
    return _render_page("messages", page, branch=branch, edges=edges)


@router.get("/sessions/{session}/figures", dependencies=_USES_SQL)
def figures(archive: TheArchive, session: str) -> HTMLResponse:
    try:
        resume = archive.resume(session)
    except ThreadkeepError:  # Its tool has no way to resume.
        resume = None
    return render("figures", profile=archive.profile(session), resume=resume)


@router.get("/sessions/{session}/family", dependencies=_USES_SQL)
def family(archive: TheArchive, session: str) -> HTMLResponse:
    return render("family", tree=archive.tree(session))


@router.get("/sessions/{session}/outline")
def outline(archive: TheArchive, session: str) -> HTMLResponse:
    """Show each turn with its failures. The keys need it at once, so the costs come with a second request."""
    return render("outline", landmarks=archive.landmarks(session), costs={}, session=session)


@router.get("/sessions/{session}/priced-outline", dependencies=_USES_SQL)
def priced_outline(archive: TheArchive, session: str) -> HTMLResponse:
    landmarks = archive.landmarks(session)
    costs = {}
    for cost in archive.turn_costs(session) if landmarks else ():
        message_id = landmarks[0].message_id if cost.number == 0 else cost.message_id
        costs[message_id] = cost
    return render("outline", landmarks=landmarks, costs=costs, session=session)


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
        text=with_citations(message, number),
    )
