"""What the API says of sources and of the files that it is shown."""

from pydantic import computed_field

from .results import Result


class Explanation(Result):
    """What a file is taken for.

    `format` is None for one that no parser reads, and `reason` then says why.
    """

    path: str
    bytes: int = 0
    format: str | None = None
    origin: str | None = None
    reason: str
    kept: bool = False  # A file among a tool's transcripts is kept even with no `format`.


class RecordShare(Result):
    """The records that one version of a tool wrote, and those that hold history which no parser
    could read.
    """

    origin: str
    tool_version: str | None
    records: int
    bytes: int
    not_understood_records: int
    not_understood_bytes: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def not_understood_share(self) -> float:
        """The share of the bytes, from 0 to 1."""
        return self.not_understood_bytes / self.bytes if self.bytes else 0


class SourceFolderInfo(Result):
    path: str
    exists: bool
    files: int = 0  # Those that would be kept.
    bytes: int = 0


class SourceInfo(Result):
    """A tool.

    One with no `folders` is read from the exports that you name. `origin` is None for your own
    folders.
    """

    origin: str | None
    formats: list[str]
    folders: list[SourceFolderInfo]
    sessions: int = 0  # In the archive.
    versions: list[RecordShare] = []  # Of the tool, as far as its archived files name them.
