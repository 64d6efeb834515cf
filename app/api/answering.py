"""Reports and other answers."""

from threadkeep.api.base import Base


class Answering(Base):
    pass
