"""What to tell someone who names a file that holds no transcript."""

from .common import as_dict, as_list
from .contract import Head


def advice_on(head: Head) -> str | None:
    """Say what to do about a file that holds no transcript, but that a user may well take for an export."""
    listed = [as_dict(file) for record in head.records for file in as_list(record.get("data_files"))]
    if any("export_url" in file for file in listed):
        return (
            "This is the manifest of a Claude.ai export, and holds no chats. Download the ZIPs that it lists"
            " (the chats are in those named conversations-*.zip), and ingest them."
        )
    return None
