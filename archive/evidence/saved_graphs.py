"""Saved graphs. A repository moves on, so what it showed cannot be derived again: they are kept in user.db."""

from pathlib import Path

from ...schemas.evidence import Evidence
from .. import times
from ..annotations.marks import as_datetime, editing, read
from ..errors import NotFoundError
from ..ids import public
from ..store.statements import statements

SQL = statements(__file__)


def save(root: Path, evidence: Evidence) -> Evidence:
    """Save a graph in place of the session's earlier one."""
    session = int(evidence.session_id, 16)
    now = times.now()
    quoted = {int(node.session_id, 16) for node in evidence.nodes if node.session_id}
    saved = evidence.model_copy(update={"saved_at": as_datetime(now)})
    with editing(root, quoted) as db:
        db.execute(SQL["save"], {"session": session, "graph": saved.model_dump_json(), "now": now})
        db.execute(SQL["clear_quoted"], {"session": session})
        db.executemany(SQL["quote"], [{"session": session, "quoted": other} for other in quoted])
    return saved


def load(root: Path, session: int) -> Evidence:
    rows = read(root, SQL["load"], {"session": session})
    if not rows:
        raise NotFoundError(f"No evidence has been saved for session {public(session)}.")
    ((graph,),) = rows
    return Evidence.model_validate_json(graph)
