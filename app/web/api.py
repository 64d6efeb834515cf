"""The JSON API. Each route is one call of `Archive`."""

import mimetypes
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Query
from fastapi.responses import Response

from ...archive.export.exporter import Format
from ...archive.export.writer import SUFFIXES
from ...archive.search.fields import Field
from ...schemas.annotations import Annotations, Note, TagCount
from ...schemas.answers import Profile, Report, Resume, Tree
from ...schemas.operations import Run
from ...schemas.results import Hit, SessionInfo, Status, Transcript
from ...schemas.transcripts import Facets, WholeMessage
from .parameters import Filtered, Limit, Offset, TheArchive, refuse_unknown

router = APIRouter(prefix="/api", dependencies=[Depends(refuse_unknown)])
Text = Annotated[str, Body(embed=True)]
_INERT_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@router.get("/search")
def search(
    archive: TheArchive,
    q: str,
    filters: Filtered,
    field: Field | None = None,
    exact: bool = False,
    limit: Limit = 20,
    offset: Offset = 0,
) -> list[Hit]:
    """Hits, grouped by session. `exact` needs every word as typed."""
    return archive.search(q, limit=limit, offset=offset, field=field, exact=exact, **filters)


@router.get("/sessions")
def sessions(
    archive: TheArchive,
    filters: Filtered,
    subagents: bool = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> list[SessionInfo]:
    """Sessions, the most recently active first."""
    return archive.sessions(limit=limit, offset=offset, subagents=subagents, **filters)


@router.get("/sessions/{session}")
def transcript(
    archive: TheArchive,
    session: str,
    limit: Limit = 200,
    offset: Offset = 0,
    around: str | None = None,
    branches: bool = False,
) -> Transcript:
    """A window of a session's messages. `around` centres it on a message id."""
    return archive.transcript(session, offset=offset, limit=limit, around=around, branches=branches)


@router.get("/sessions/{session}/profile")
def profile(archive: TheArchive, session: str) -> Profile:
    """A session's times, counts and cost."""
    return archive.profile(session)


@router.get("/sessions/{session}/tree")
def tree(archive: TheArchive, session: str) -> Tree:
    """A session's forks and subagents, with their cost."""
    return archive.tree(session)


@router.get("/sessions/{session}/resume")
def resume(archive: TheArchive, session: str) -> Resume:
    """How to go on with a session in its own tool."""
    return archive.resume(session)


@router.get("/sessions/{session}/export", response_class=Response)
def export(
    archive: TheArchive,
    session: str,
    format: Format = "markdown",
    tools: bool = False,
    thinking: bool = False,
    injected: bool = False,
    branches: bool = False,
) -> Response:
    """A session as a document, with its secrets masked. It holds the prompts and answers, and what is asked for."""
    name = archive.session(session).session_id + SUFFIXES[format]
    pieces = archive.export(
        session, format=format, tools=tools, thinking=thinking, injected=injected, branches=branches
    )
    return _download("".join(pieces).encode(), name)


@router.get("/sessions/{session}/handoff", response_class=Response)
def handoff(archive: TheArchive, session: str) -> Response:
    """A brief from which another agent can go on with the work, with its secrets masked."""
    brief = archive.handoff(session)
    return _download(brief.text.encode(), f"{brief.session_id}-handoff.md")


@router.get("/sessions/{session}/annotations")
def annotations(archive: TheArchive, session: str) -> Annotations:
    """A session's tags, notes, star and title."""
    return archive.annotations(session)


@router.post("/sessions/{session}/tags")
def tag(
    archive: TheArchive,
    session: str,
    tags: Annotated[list[str], Body(embed=True)],
) -> Annotations:
    """Add tags."""
    return archive.tag(session, *tags)


@router.delete("/sessions/{session}/tags")
def untag(archive: TheArchive, session: str, tag: Annotated[list[str], Query()]) -> Annotations:
    """Take tags away."""
    return archive.untag(session, *tag)


@router.put("/sessions/{session}/star")
def star(
    archive: TheArchive,
    session: str,
    starred: Annotated[bool, Body(embed=True)],
) -> Annotations:
    """Star a session, or take its star away."""
    return archive.star(session, starred)


@router.put("/sessions/{session}/title")
def rename(
    archive: TheArchive,
    session: str,
    title: Annotated[str | None, Body(embed=True)] = None,
) -> SessionInfo:
    """Set your own title. Null goes back to the original."""
    archive.rename(session, title)
    return archive.session(session)


@router.post("/sessions/{session}/notes", status_code=201)
def note(
    archive: TheArchive,
    session: str,
    text: Text,
    message: Annotated[str | None, Body()] = None,
) -> Note:
    """Add a note to a session, or to one of its messages."""
    return archive.note(session, text, message=message)


@router.put("/notes/{note_id}")
def edit_note(archive: TheArchive, note_id: str, text: Text) -> Note:
    """Replace a note's text."""
    return archive.edit_note(note_id, text)


@router.delete("/notes/{note_id}")
def remove_note(archive: TheArchive, note_id: str) -> Note:
    """Delete a note, and return it."""
    return archive.remove_note(note_id)


@router.get("/messages/{message_id}")
def message(archive: TheArchive, message_id: str) -> WholeMessage:
    """One message, with the results of its tool calls."""
    return archive.message(message_id)


@router.get("/attachments/{attachment_id}", response_class=Response)
def attachment(archive: TheArchive, attachment_id: str) -> Response:
    """An attachment's bytes, always as a download."""
    file = archive.attachment(attachment_id)
    extension = mimetypes.guess_extension(file.media_type or "") or ""
    return _download(file.data, file.name or f"attachment{extension}", file.media_type)


def _download(data: bytes, name: str, media_type: str | None = None) -> Response:
    """Send bytes so that no browser runs them as a page, whatever type the transcript claims."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name[-200:], safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    if media_type not in _INERT_TYPES:
        media_type = "application/octet-stream"
    return Response(data, headers=headers, media_type=media_type)


@router.get("/reports/{name}")
def report(
    archive: TheArchive,
    name: str,
    filters: Filtered,
    by: str | None = None,
    timezone: str | None = None,
    limit: Limit | None = None,
) -> Report:
    """What `threadkeep report NAME --by BY` gives."""
    return archive.report(name, by=by, timezone=timezone, limit=limit, **filters)


@router.get("/tags")
def tags(archive: TheArchive) -> list[TagCount]:
    """Your tags, the most used first."""
    return archive.tags()


@router.get("/facets")
def facets(archive: TheArchive) -> Facets:
    """The values that the filters can take."""
    return archive.facets()


@router.get("/runs")
def runs(archive: TheArchive, limit: Limit = 20) -> list[Run]:
    """The latest passes of the pipeline."""
    return archive.runs(limit)


@router.get("/status")
def status(archive: TheArchive) -> Status:
    """The archive's size, and the work that is pending."""
    return archive.status()
