"""Which session a call started, where its result's copies name several."""

from .generations import Connection
from .statements import statements

SQL = statements(__file__)


def choose(db: Connection) -> None:
    """Prefer one that the archive has."""
    db.execute(SQL["choose"])
