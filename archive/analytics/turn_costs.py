"""What each turn of a session cost."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..store.statements import statements

SQL = statements(__file__)


class TurnCost(NamedTuple):
    message_id: str
    number: int  # 0 for the work before the first prompt.
    cost_usd: float | None
    is_partial: bool  # Some of its tokens have no price, or were not recorded.


def turn_costs(query: Callable[[str, dict[str, Any]], Any], session_id: str) -> list[TurnCost]:
    """Read a session's rows of the `turns` view. `query` runs SQL, and returns an Arrow table."""
    return [TurnCost(**row) for row in query(SQL["costs"], {"session": session_id}).to_pylist()]
