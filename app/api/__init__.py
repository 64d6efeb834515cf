"""The Python API. The command line, the web reader and the MCP server all stand on it."""

from ...archive.errors import ThreadkeepError
from .archive import Archive

__all__ = ["Archive", "ThreadkeepError"]
