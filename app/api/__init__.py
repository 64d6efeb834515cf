"""The Python API. The command line, the web reader and the MCP server all stand on it."""

from threadkeep.api.annotating import Annotating
from threadkeep.api.answering import Answering
from threadkeep.api.caring import Caring
from threadkeep.api.ingesting import Ingesting
from threadkeep.api.meaning import Meaning
from threadkeep.api.operating import Operating
from threadkeep.api.querying import Querying
from threadkeep.api.reading import Reading
from threadkeep.api.sharing import Sharing
from threadkeep.api.sourcing import Sourcing
from threadkeep.archive.errors import ThreadkeepError

__all__ = ["Archive", "ThreadkeepError"]


class Archive(Annotating, Answering, Caring, Ingesting, Meaning, Operating, Querying, Reading, Sharing, Sourcing):
    """The archive in `folder`; by default `THREADKEEP_ARCHIVE`, else the platform's user data folder.

    It holds no database open between calls, so it is safe to share between threads and to keep through a rebuild.
    """
