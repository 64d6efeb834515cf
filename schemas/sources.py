"""What the API says of sources and of the files that it is shown."""

from .results import Result


class Explanation(Result):
    """What a file is taken for. `format` is None for one that is passed over, and `reason` then says why."""

    path: str
    bytes: int = 0
    format: str | None = None
    origin: str | None = None
    reason: str


class SourceFolderInfo(Result):
    path: str
    exists: bool
    files: int = 0  # Those that would be kept.
    bytes: int = 0


class SourceInfo(Result):
    """A tool. One with no `folders` is read from the exports that you name. `origin` is None for your own folders."""

    origin: str | None
    formats: list[str]
    folders: list[SourceFolderInfo]
    sessions: int = 0  # In the archive.
