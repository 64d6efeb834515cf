"""One local, permanent, searchable archive of your AI conversations and coding-agent runs."""

TYPE_CHECKING = False  # Every command and worker imports this package, so it loads nothing until asked.
if TYPE_CHECKING:
    from threadkeep.app.api import Archive
    from threadkeep.archive.errors import ThreadkeepError

__all__ = ["Archive", "ThreadkeepError"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'threadkeep' has no attribute {name!r}")
    from threadkeep.app import api

    return getattr(api, name)
