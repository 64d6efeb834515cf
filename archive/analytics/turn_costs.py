"""What each turn of a session cost."""

from pathlib import Path
from typing import NamedTuple

from ..ids import public
from ..store.statements import statements
from . import engine, narrowing

SQL = statements(__file__)


class TurnCost(NamedTuple):
    message_id: str
    number: int  # 0 for the work before the first prompt.
    cost_usd: float | None
    is_partial: bool  # Some of its tokens have no price, or were not recorded.


def turn_costs(root: Path, session: int) -> list[TurnCost]:
    """Read a session's rows of the `turns` view. It opens DuckDB, so the process must hold no archive database open."""
    part = narrowing.part_for(root, [session], None, None)
    return [TurnCost(**row) for row in engine.rows(root, SQL["costs"], {"session": public(session)}, part)]
