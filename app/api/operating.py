"""Backfills, the watcher and past runs."""

from threadkeep.api.base import Base


class Operating(Base):
    pass
