"""The Python API. The command line, the web reader and the MCP server all stand on it."""

from ...archive.errors import ThreadkeepError
from .annotating import Annotating
from .answering import Answering
from .caring import Caring
from .ingesting import Ingesting
from .meaning import Meaning
from .operating import Operating
from .querying import Querying
from .reading import Reading
from .sharing import Sharing
from .sourcing import Sourcing

__all__ = ["Archive", "ThreadkeepError"]


class Archive(Annotating, Answering, Caring, Ingesting, Meaning, Operating, Querying, Reading, Sharing, Sourcing):
    """The archive in `folder`; by default `THREADKEEP_ARCHIVE`, else the platform's user data folder.

    It holds no database open between calls, so it is safe to share between threads and to keep through a rebuild.
    """
