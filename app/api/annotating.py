"""What the user adds."""

from threadkeep.api.base import Base


class Annotating(Base):
    pass
