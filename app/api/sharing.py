"""Exports, context packs and secrets."""

from threadkeep.api.base import Base


class Sharing(Base):
    pass
