"""What a source format provides, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from msgspec import Struct

from ...schemas.records import Item

# json: lines, a top-level array or indented objects, whichever the file is; each value is a record.
# text: the whole file is one record. opaque: one record with no data, for files that are only kept.
# marked: one large document, in which a record runs from one match of `starts` to the next.
Layout = Literal["json", "text", "opaque", "marked"]


class Head(Struct):
    """The start of a file, for detection."""

    path: PurePosixPath
    data: bytes  # The first bytes, as UTF-8.
    records: list[dict[str, Any]]  # The first few JSON objects, if it has any.

    def has(self, *keys: str) -> bool:
        return any(all(key in record for key in keys) for record in self.records)

    def opens(self, start: bytes) -> bool:
        """Whether the file starts so, after any byte order mark and white space."""
        return self.data[:256].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(start)


class Record(Struct, gc=False):
    data: bytes  # UTF-8.
    offset: int
    path: PurePosixPath


class NoState(Struct):
    pass


class RowState(Struct):
    """The state of a database's parser that can read a session by itself. Only what changed is then stored.

    The session's rows are kept as a log, with marks that save this state and go back to it: see rows.py.
    """

    checkpoint: bytes = b""


Row = dict[str, Any]


class Table(Struct, frozen=True):
    """A table of a tool's SQLite database that holds transcripts."""

    name: str
    # The rows of all tables are merged by these columns, so a session's rows come together. The first names it.
    order: tuple[str, ...]
    needs: tuple[str, ...] = ()  # The database is this tool's only if the table has these columns.
    # For a table of keys and values: only keys that start so are copied. The session's id follows, up to any colon.
    key_prefix: str | None = None
    added: tuple[tuple[str, str], ...] = ()  # Further columns: the name of each, and a subquery that gives it.
    # Returns what is stored for a row: without login data, decompressed, or as one row for each message.
    prepare: Callable[[Row], Iterable[Row]] | None = None
    # Given all of a session's prepared rows, returns them in their order, where no column gives that.
    arrange: Callable[[list[Row]], Iterable[Row]] | None = None

    # The rest is for a source whose state is a RowState.
    # Short columns that change with the row, such as an update time. They are read whenever the database changes.
    updated: tuple[str, ...] = ()
    # Returns what of a row bears on how later rows are read; by default all of it. If only the rest changes, the row
    # is parsed again by itself, after the session's last row. With None, its place among the rows never matters.
    bearing: Callable[[Row], object] | None = None
    # Whether the tool is likely to write this row again, as it does a reply that is still streaming.
    unfinished: Callable[[Row], bool] | None = None
    totals: bool = False  # A session's rows of all such tables are only ever parsed together.
    # Returns another session whose rows must be read first, such as the one that this continues.
    context: Callable[[Row], str | None] | None = None


@dataclass(frozen=True)
class Source:
    """One format. `parse` touches no database, clock or settings, and decodes before it changes `state`.

    It may raise on a record of the wrong shape; that record becomes a problem.
    """

    name: str
    origin: str
    version: int  # Raise it when `detect` or `parse` would give anything else: the stored bytes are parsed anew.
    detect: Callable[[Head], bool]
    parse: Callable[[Record, Any], Iterable[Item]]
    state: type[Struct] = NoState  # Small, and carried from record to record of one file.
    layout: Layout = "json"
    # The tool's usual folders, given the home folder and the environment.
    folders: Callable[[Path, Mapping[str, str]], Iterable[Path]] | None = None
    # Whether the tool writes transcripts at this path. Such a file is kept even if `detect` says no.
    claims: Callable[[PurePosixPath], bool] | None = None
    side_file: bool = False  # It adds to sessions that have a transcript of their own.
    beside: str | None = None  # Keep it only in or below a folder that has a file whose name matches this regex.
    starts: bytes | None = None  # A regex for the start of a record. Stored copies are cut there, to share pieces.
    # A regex for the keys of attached files, which a record may name anywhere. `forget` follows them.
    asset_keys: bytes | None = None
    # The kinds of record that give no row, each with the reason. `parse` yields a PassedOver for each such record.
    passed_over: Mapping[str, str] = field(default_factory=dict, hash=False)
    tables: tuple[Table, ...] = ()  # For a database. Each row is a record: {"source", "table", "row"}.
    database_names: tuple[str, ...] = ()  # Glob patterns. They decide between tools that have the same tables.
    listed_tables_only: bool = False  # The database holds much besides chats, so no unknown table is ever copied.
    # For a JSON document that also holds settings or keys. Given it, returns the records that are stored in its place.
    # `detect` must accept those too.
    excerpt: Callable[[dict[str, Any]], list[dict[str, Any]]] | None = None
    # For an export in which each record is a whole chat: returns the chat's key, at less cost than parsing it.
    session_of: Callable[[bytes], str | None] | None = None
    # As a rule the richest copy of a message is shown. With this, the one with the highest `revision`, a small count.
    revisions_replace: bool = False
    # Given a tool's result, returns it without the harness's header. Previews start there; the stored text is whole.
    without_header: Callable[[str], str] | None = None
