"""The Python API. The command line, the web reader and the MCP server all stand on it."""

from threadkeep.api.ingesting import Ingesting
from threadkeep.api.querying import Querying
from threadkeep.api.reading import Reading
from threadkeep.archive.errors import ThreadkeepError

__all__ = ["Archive", "ThreadkeepError"]


class Archive(
    Ingesting,
    Querying,
    Reading,
):
    """The archive in `folder`; by default `THREADKEEP_ARCHIVE`, else the platform's user data folder.

    It holds no database open between calls, so it is safe to share between threads and to keep through a rebuild.
    """
