"""Care of the archive."""

from threadkeep.api.base import Base


class Caring(Base):
    pass
