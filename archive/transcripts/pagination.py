"""A session in pages, for a reader that shows part of it and fetches the rest on demand."""

import json
import math
from collections import defaultdict

from ...schemas.results import TranscriptBlock, TranscriptMessage
from ...schemas.transcripts import Branch, Facets, Page, Pairing, Prompt, WholeMessage
from ..errors import NotFoundError
from ..ids import public, public_or_none
from ..store.generations import Connection, scalar
from ..store.lookup import id_range
from ..store.statements import statements
from .outline import Outline, outline
from .reader import Reader, centred
from .sessions import session_info

SQL = statements(__file__)


def page(db: Connection, session: int, offset: int, limit: int, around: str | None, branch: str | None) -> Page:
    """Read a page of the main path or of one branch. If `around` is on another branch, centre on its fork."""
    shape = outline(db, session)
    shown_branch = None if branch is None else shape.branch_of.get(shape.find(branch))
    path = shape.of(shown_branch)
    target = None if around is None else shape.find(around)
    way_back = [] if target is None else shape.way_back(target)
    if way_back:
        middle = next((message for message in way_back if shape.branch_of.get(message) == shown_branch), None)
        offset = 0 if middle is None else centred(path, middle, limit)
    elif offset < 0:
        offset = max(len(path) + offset, 0)
    window = path[offset : offset + limit]
    forks: set[int | None] = set(window)
    if offset == 0 and shown_branch is None:
        forks.add(None)  # A branch may fork off before the first message.
    info = session_info(db, session)
    messages = Reader(db, session, info.origin).messages(window, shape.branch_of)
    children = {block.child_session_id for message in messages for block in message.blocks}
    return Page(
        session=info,
        total=len(path),
        offset=offset,
        target=public_or_none(target),
        messages=messages,
        branches=_branches(shape, forks, way_back),
        pairings=_pairings(db, messages, path),
        subagents={child: session_info(db, int(child, 16)) for child in children if child},
    )


def _branches(shape: Outline, forks: set[int | None], way_back: list[int]) -> list[Branch]:
    """Describe the side branches that start at these messages. `way_back` leads from the target."""
    members = defaultdict(list)
    for message in shape.off_main_path():
        if shape.forks[shape.branch_of[message]] in forks:
            members[shape.branch_of[message]].append(message)
    return [
        Branch(
            branch_id=public(held[0]),
            after=public_or_none(shape.forks[branch]),
            messages=len(held),
            holds_target=any(message in held for message in way_back),
        )
        for branch, held in members.items()
    ]


def _pairings(db: Connection, messages: list[TranscriptMessage], path: list[int] | None = None) -> dict[str, Pairing]:
    """Find each call's result. A call that is off `path` is not named, so that its result is shown alone."""
    calls = {int(block.call_id, 16) for message in messages for block in message.blocks if block.call_id}
    rows = db.execute(SQL["pairings"], {"calls": json.dumps(list(calls))})
    pairings = {}
    shown = {int(message.message_id, 16) for message in messages}
    for call, call_message, result_message, seconds in rows:
        is_on_path = path is None or call_message in shown or call_message in path
        pairings[public(call)] = Pairing(
            call_message_id=public_or_none(call_message) if is_on_path else None,
            result_message_id=public_or_none(result_message),
            seconds=seconds,
        )
    return pairings


def whole_message(db: Connection, message_id: str) -> WholeMessage:
    """Read one message, named by its whole id, with the results of its calls."""
    low, high = id_range(message_id)
    rows = db.execute(SQL["owner"], {"message": low}).fetchall() if low == high else []
    if not rows:
        raise NotFoundError(f"There is no message {message_id!r}.")
    session, origin = rows[0]
    reader = Reader(db, session, origin)
    is_side = scalar(db, SQL["is_side"], {"session": session, "message": low})
    (message,) = reader.messages([low], [low] if is_side else [])
    return WholeMessage(**dict(message), results=_results(reader, _pairings(db, [message])))


def _results(reader: Reader, pairings: dict[str, Pairing]) -> dict[str, TranscriptBlock]:
    holders = {pairing.result_message_id for pairing in pairings.values()}
    results = {}
    for holder in reader.messages([int(message, 16) for message in holders if message], ()):
        for block in holder.blocks:
            if block.kind != "tool_result" or not block.call_id or block.call_id not in pairings:
                continue
            if pairings[block.call_id].result_message_id == holder.message_id:
                results[block.call_id] = block
    return results


def prompts(db: Connection, session: int, limit: int) -> list[Prompt]:
    """Return the start of each prompt on the main path, or an even sample of at most `limit`."""
    path = outline(db, session).of(None)
    docs = dict(db.execute(SQL["human_among"], {"messages": json.dumps(sorted(path))}).fetchall())
    numbered = list(enumerate((message for message in path if message in docs), 1))
    step = math.ceil(len(numbered) / limit) or 1
    found = []
    for number, message in numbered[::step]:
        opening = scalar(db, SQL["opening"], {"doc": docs[message]})
        found.append(Prompt(message_id=public(message), number=number, text=opening or ""))
    return found


def facets(db: Connection) -> Facets:
    return Facets(**{name: [value for (value,) in db.execute(SQL[name])] for name in Facets.model_fields})
