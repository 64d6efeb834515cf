"""Parameters that the routes share."""

from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Annotated, Literal, cast

from fastapi import Depends, HTTPException, Query, Request

from ...archive.errors import NotFoundError, UsageError
from ...archive.transcripts.filters import Filters
from ..api import Archive


def _archive(request: Request) -> Archive:
    return cast(Archive, request.app.state.archive)


def _filters(
    origin: str | None = None,
    project: str | None = None,
    since: Annotated[str | None, Query(description="A date, a time, or an age such as 7d.")] = None,
    until: Annotated[str | None, Query(description="The day named is included.")] = None,
    model: Annotated[str | None, Query(description="Part of a model's name.")] = None,
    tool: str | None = None,
    session: str | None = None,
    author: Literal["human", "assistant", "tool", "injected", "note"] | None = None,
    tag: str | None = None,
    starred: bool | None = None,
    collection: str | None = None,
    host: str | None = None,
    failed: bool | None = None,
) -> Filters:
    """Collect the filters that a request sets. FastAPI reads their names from this signature."""
    return cast(Filters, {name: value for name, value in locals().items() if value})


def is_empty(archive: Archive) -> bool:
    try:
        return not archive.sessions(limit=1)
    except NotFoundError:
        return True


async def wait_for_sql(request: Request) -> AsyncIterator[None]:
    """Wait for a turn at the SQL process, and drop the request if its page was left meanwhile.

    Otherwise stepping through sessions would queue a query for each of them before those of the last.
    """
    async with request.app.state.sql_turn:
        if await request.is_disconnected():
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT)
        yield


def refuse_unknown(request: Request) -> None:
    """Refuse unknown parameters.

    FastAPI drops them, so a misspelt filter would give a wrong answer.
    """
    path = request.scope["route"].path_format
    operation = request.app.openapi()["paths"][path][request.method.lower()]
    parameters = operation.get("parameters", ())
    known = [parameter["name"] for parameter in parameters if parameter["in"] == "query"]
    if request.query_params.keys() - {*known, "token"}:
        raise UsageError(f"This route takes only these query parameters: {', '.join(known) or 'none'}.")


TheArchive = Annotated[Archive, Depends(_archive)]
Filtered = Annotated[Filters, Depends(_filters)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=100_000_000)]
