"""Preparing an export: which sessions it holds, and what is hidden in them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, TypedDict, TypeVar

from ..annotations import marks
from ..errors import UsageError
from ..ids import public
from ..search.exact import matches
from ..search.query import parse_query
from ..store.generations import Connection
from ..store.lookup import find_session
from ..transcripts.filters import Filters
from ..transcripts.sessions import list_sessions
from .anonymiser import Anonymiser
from .masker import Masker, with_strings
from .selection import Choices, Selection, select

logger = logging.getLogger(__name__)

T = TypeVar("T")
Format = Literal["markdown", "html", "jsonl"]
OpenIndex = Callable[[], AbstractContextManager[Connection]]
Hider = Callable[[str, object], str]  # Takes a text, and the name of the field that holds it.

_NO_LIMIT = 1 << 30


class Contents(TypedDict, total=False):
    """What an export holds besides the prompts and answers of the main path."""

    thinking: bool
    tools: bool
    injected: bool
    branches: bool


def sessions_matching(root: Path, index: Connection, query: str, filters: Filters) -> list[str]:
    """Return the id of every session with a hit, best first. `index` has the search tier attached."""
    found = matches(index, marks.notes(root), parse_query(query), _NO_LIMIT, None, filters)
    sessions = dict.fromkeys(match.session for match in found)
    return [public(session) for session in sessions]


def make_hider(open_index: OpenIndex, masker: Masker | None, anonymise: bool) -> Hider | None:
    """Return the function that every exported text goes through, or None if nothing is hidden."""
    if not anonymise:
        return masker.text if masker else None
    with open_index() as index:
        sessions = list_sessions(index, _NO_LIMIT, 0, False, {})
    anonymiser = Anonymiser(session.cwd or "" for session in sessions)

    def hide(text: str, field: object) -> str:
        return anonymiser(masker.text(text, field) if masker else text)

    return hide


def select_sessions(
    open_index: OpenIndex,
    names: str | Iterable[str],
    hide: Hider | None,
    contents: Contents,
) -> Iterator[Selection]:
    """Check every name now, before anything is written, and read each session when its turn comes."""
    if isinstance(names, str):
        names = [names]
    with open_index() as index:
        sessions = dict.fromkeys(find_session(index, name) for name in names)
    if not sessions:
        raise UsageError("There is no session to export.")
    logger.info("Exporting %d sessions.", len(sessions))
    choices = Choices(**contents)

    def shown(value: T) -> T:
        return with_strings(value, hide) if hide else value

    return (select(open_index, session, choices, shown, sessions) for session in sessions)
