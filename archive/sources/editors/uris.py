"""Paths as editors write them."""

import re
from typing import Any
from urllib.parse import unquote

from ..common import as_name


def path_of(uri: Any) -> str | None:
    """Return the path that a URI names. It may be a string, VS Code's object for one, or a path already."""
    path = as_name(uri.get("path") if isinstance(uri, dict) else uri)
    if path is None:
        return None
    found = re.fullmatch(r"[a-z][\w+.-]+://[^/]*(.*)", path)
    if found:
        path = unquote(found[1])
    if re.match(r"/[A-Za-z]:", path):  # A Windows drive.
        path = path[1:]
    return path.rstrip("/") or None
