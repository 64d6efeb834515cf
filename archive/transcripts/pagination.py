"""A session in pages, for a reader that shows part of it and fetches the rest on demand."""

import json
from collections import defaultdict

from ...schemas.results import TranscriptMessage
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
    """Where `around` is on a side branch, a page of the main path is centred on its fork."""
    shape = outline(db, session)
    shown = None if branch is None else shape.branch_of.get(shape.find(branch))
    path = shape.of(shown)
    target = None if around is None else shape.find(around)
    offset = max(len(path) + offset, 0) if offset < 0 else offset
    if target is not None:
        elsewhere = shape.branch_of.get(target)
        middle = target if elsewhere == shown else shape.forks.get(elsewhere or 0)
        offset = centred(path, middle, limit) if middle is not None and middle in path else 0
    window, info = path[offset : offset + limit], session_info(db, session)
    messages = Reader(db, session, info.origin).messages(window, shape.branch_of)
    children = {block.child_session_id for message in messages for block in message.blocks}
    return Page(
        session=info,
        total=len(path),
        offset=offset,
        target=public_or_none(target),
        messages=messages,
        branches=_branches(shape, {*window, *([] if offset else [None])}, target) if shown is None else [],
        pairings=_pairings(db, messages, set(path)),
        subagents={child: session_info(db, int(child, 16)) for child in children if child},
    )


def _branches(shape: Outline, forks: set[int | None], target: int | None) -> list[Branch]:
    members = defaultdict(list)
    for message in shape.order:
        if message in shape.branch_of and shape.forks[shape.branch_of[message]] in forks:
            members[shape.branch_of[message]].append(message)
    return [
        Branch(
            branch_id=public(held[0]),
            after=public_or_none(shape.forks[branch]),
            messages=len(held),
            holds_target=target in held,
        )
        for branch, held in members.items()
    ]


def _pairings(db: Connection, messages: list[TranscriptMessage], path: set[int] | None = None) -> dict[str, Pairing]:
    """A call that is off `path` is not named, so that its result is shown alone and not lost."""
    calls = {int(block.call_id, 16) for message in messages for block in message.blocks if block.call_id}
    return {
        public(call): Pairing(
            call_message_id=public_or_none(asked if path is None or asked in path else None),
            result_message_id=public_or_none(answered),
            seconds=seconds,
        )
        for call, asked, answered, seconds in db.execute(SQL["pairings"], (json.dumps(list(calls)),))
    }


def whole_message(db: Connection, message_id: str) -> WholeMessage:
    low, high = id_range(message_id)
    if low != high or not (rows := db.execute(SQL["owner"], (low,)).fetchall()):
        raise NotFoundError(f"There is no message {message_id!r}.")
    session, origin = rows[0]
    reader = Reader(db, session, origin)
    (message,) = reader.messages([low], [low] if scalar(db, SQL["is_side"], (session, low)) else [])
    pairings = _pairings(db, [message])
    answers = {int(pairing.result_message_id, 16) for pairing in pairings.values() if pairing.result_message_id}
    results = {
        block.call_id: block
        for answer in reader.messages(list(answers), ())
        for block in answer.blocks
        if block.kind == "tool_result" and block.call_id and block.call_id in pairings
        if pairings[block.call_id].result_message_id == answer.message_id
    }
    return WholeMessage(**dict(message), results=results)


def prompts(db: Connection, session: int, limit: int) -> list[Prompt]:
    path = outline(db, session).of(None)
    docs = dict(db.execute(SQL["human_among"], (json.dumps(sorted(path)),)).fetchall())
    numbered = list(enumerate((message for message in path if message in docs), 1))
    return [
        Prompt(message_id=public(message), number=number, text=scalar(db, SQL["opening"], (docs[message],)) or "")
        for number, message in numbered[:: -(-len(numbered) // limit) or 1]
    ]


def facets(db: Connection) -> Facets:
    return Facets(**{name: [value for (value,) in db.execute(SQL[name])] for name in Facets.model_fields})
