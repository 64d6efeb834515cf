"""The places in a session that a reader jumps between: its prompts and its failed calls."""

import json

from ...schemas.transcripts import Landmark, TurnLandmark
from ..store.generations import Connection
from ..store.statements import statements
from .calls import shortened
from .outline import outline
from .sessions import session_info
from .turns import Turn, read_messages, turns_of

SQL = statements(__file__)
_PROMPT_WIDTH = 160


def landmarks(db: Connection, session: int) -> list[TurnLandmark]:
    """List each turn of the main path, with the calls that failed in it.

    The index says which messages matter, so the answers and outputs between them are never read.
    """
    info = session_info(db, session)
    path = outline(db, session).of(None)
    offsets = [offset for (offset,) in db.execute(SQL["offsets"], {"session": session, "path": json.dumps(path)})]
    messages = read_messages(db, info, [path[offset] for offset in offsets], sides=())
    return [_landmark(turn) for turn in turns_of(db, info, zip(offsets, messages, strict=True))]


def _landmark(turn: Turn) -> TurnLandmark:
    failed = [call for call in turn.calls if call.block.is_error]
    return TurnLandmark(
        message_id=turn.message_id,
        offset=turn.offset,
        prompt=None if turn.prompt is None else shortened(turn.prompt, _PROMPT_WIDTH),
        failures=[Landmark(message_id=call.message_id, offset=call.offset) for call in failed],
    )
