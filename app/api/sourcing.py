"""The tools that Threadkeep reads."""

from threadkeep.api.base import Base


class Sourcing(Base):
    pass
