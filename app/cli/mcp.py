"""The mcp command."""

from .common import command, open_archive


@command()
def mcp() -> None:
    """Let an agent search and read the archive, over MCP on standard input and output.

    Secrets are masked. It is read-only unless the mcp_writes setting is on.
    """
    from ..mcp.server import build

    build(open_archive()).run("stdio")
