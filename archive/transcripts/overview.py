"""A session at a glance: the outline of its turns, and the calls that failed."""

from collections import Counter
from collections.abc import Callable

from ...schemas.transcripts import FailedCall, SessionOutline, TurnOutline
from ..errors import UsageError
from ..store.generations import Connection
from .calls import error_text, gist, shortened
from .reruns import has_run, reruns
from .sessions import session_info
from .turns import Turn, read_turns


def session_outline(db: Connection, session: int, width: int, hide: Callable[[str], str] | None) -> SessionOutline:
    """Sum up each turn. Prompts and answers go through `hide` before they are cut to `width`."""
    if width < 1:
        raise UsageError("The width is a number of characters: 1 or more.")

    def cut(text: str) -> str:
        return shortened(hide(text) if hide else text, width)

    info = session_info(db, session)
    return SessionOutline(**dict(info), turns=[_turn_outline(turn, cut) for turn in read_turns(db, info)])


def _turn_outline(turn: Turn, cut: Callable[[str], str]) -> TurnOutline:
    blocks = [call.block for call in turn.calls]
    answer = turn.answers[-1] if turn.answers else None
    return TurnOutline(
        number=turn.number,
        offset=turn.offset,
        message_id=turn.message_id,
        occurred_at=turn.occurred_at,
        kind=turn.kind,
        prompt=None if turn.prompt is None else cut(turn.prompt),
        answer=cut(answer.text) if answer else None,
        answer_message_id=answer.message_id if answer else None,
        tools=dict(Counter(block.name or "tool" for block in blocks).most_common()),
        failed=sum(1 for block in blocks if block.is_error),
        files=list(dict.fromkeys(path for call in turn.calls for path in call.files)),
        subagents=list(dict.fromkeys(block.child_session_id for block in blocks if block.child_session_id)),
        compactions=len(turn.summaries),
        interrupted=turn.interrupted,
        inherited=turn.inherited,
    )


def failed_calls(db: Connection, session: int, branches: bool) -> list[FailedCall]:
    info = session_info(db, session)
    calls = [call for turn in read_turns(db, info, branches=branches) for call in turn.calls]
    passed_later = reruns(calls, info.cwd).passed_later
    return [
        FailedCall(
            session_id=info.session_id,
            message_id=call.message_id,
            result_message_id=call.result_message_id,
            turn=call.turn,
            occurred_at=call.occurred_at,
            tool_name=call.block.name,
            summary=gist(call.block, info.cwd),
            command=call.block.command,
            path=call.block.path,
            exit_code=call.block.exit_code,
            refused=bool(call.block.refused),
            error=error_text(call.output),
            passed_later=call.block.call_id in passed_later if has_run(call) else None,
        )
        for call in calls
        if call.block.is_error
    ]
