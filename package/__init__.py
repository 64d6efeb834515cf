"""One local, permanent, searchable archive of your AI conversations and coding-agent runs."""

# Every command and worker imports this package, so it loads nothing, not even `typing`, until asked.
# Its imports are absolute because this folder is beside the others on disk, but above them once installed.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from threadkeep.app.api import Archive
    from threadkeep.archive.errors import ThreadkeepError

__all__ = ["Archive", "ThreadkeepError"]


def __getattr__(name: str) -> object:
    """Import the API when one of its names is first used."""
    if name not in __all__:
        raise AttributeError(f"module 'threadkeep' has no attribute {name!r}")
    from threadkeep.app import api

    return getattr(api, name)
