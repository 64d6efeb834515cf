"""The task that exchanges with other machines."""

from pathlib import Path

from ..archive.errors import ThreadkeepError
from .failures import redacting
from .policy import archive_task


@archive_task("shared folder")
def exchange(root: Path) -> str:
    """Take in the other machines' parts of `shared_folder`, and publish this one's. Returns what it did."""
    from ..archive.admin import sharing  # Most passes have no shared folder, and would start later for it.

    with redacting():
        result = sharing.exchange(root)
        if result.failed:
            raise ThreadkeepError(" ".join(result.failed))
        return sharing.summary(result)
