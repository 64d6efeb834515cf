"""Search by meaning."""

from threadkeep.api.base import Base


class Meaning(Base):
    pass
