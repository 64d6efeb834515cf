"""The places in a session that a reader jumps between: its prompts and its failed calls."""

from ...schemas.transcripts import Landmark, TurnLandmark
from ..store.generations import Connection
from .calls import shortened
from .sessions import session_info
from .turns import Turn, read_turns

_PROMPT_WIDTH = 160


def landmarks(db: Connection, session: int) -> list[TurnLandmark]:
    """List each turn of the main path, with the calls that failed in it."""
    return [_landmark(turn) for turn in read_turns(db, session_info(db, session))]


def _landmark(turn: Turn) -> TurnLandmark:
    failed = [call for call in turn.calls if call.block.is_error]
    return TurnLandmark(
        message_id=turn.message_id,
        offset=turn.offset,
        prompt=None if turn.prompt is None else shortened(turn.prompt, _PROMPT_WIDTH),
        failures=[Landmark(message_id=call.message_id, offset=call.offset) for call in failed],
    )
