"""The Python API, and the command line, MCP server and web reader on top of it."""
