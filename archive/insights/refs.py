"""Commits, pull requests and issues that a session names or makes."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...schemas.records import ToolResult
from ..ids import identity
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import statements

SQL = statements(__file__)
FEW_CHARACTERS = 2_000_000
_BATCH_CHARACTERS = 4 << 20
_ROW_OVERHEAD = 100  # A text takes about this much more memory than its characters.
_FORGE = r"(?P<url>https?://[\w.-]+(?::\d+)?/(?P<repository>[\w.-]+(?:/[\w.-]+)+?)/(?:-/)?{}(?P<ref>{}))\b"
_HASH = "[0-9a-f]{7,40}"
_NUMBER = "[1-9][0-9]{0,6}"
_PULL_REQUEST_URL = _FORGE.format("(?:pull|pulls|merge_requests|pull-requests)/", _NUMBER)
_ISSUE_URL = _FORGE.format("issues/", _NUMBER)
# Where to look, the kind of thing, and how it is written. A bare "#12" or "abc1234" could be anything.
_PATTERNS = (
    ("words", "commit", _FORGE.format("commits?/", _HASH)),
    ("words", "commit", rf"\b[Cc]ommit(?:ted)?(?: as| hash| in)?[:*]* [`*(]*(?P<ref>{_HASH})\b"),
    ("words", "commit", rf"\bgit (?:show|revert|cherry-pick) (?:-[\w-]+ )*(?P<ref>{_HASH})\b"),
    ("words", "pull_request", _PULL_REQUEST_URL),
    ("words", "pull_request", rf"(?:\bPR|\b[Pp]ull [Rr]equest):? \[?#(?P<ref>{_NUMBER})\b"),
    ("words", "pull_request", rf"\bgh pr [a-z]+ #?(?P<ref>{_NUMBER})(?:[^\w>]|$)"),
    ("words", "issue", _ISSUE_URL),
    ("words", "issue", rf"\b(?i:issue|fix(?:es|ed)|close[sd]|resolve[sd]):? \[?#(?P<ref>{_NUMBER})\b"),
    ("words", "issue", rf"\bgh issue [a-z]+ #?(?P<ref>{_NUMBER})(?:[^\w>]|$)"),
    ("git", "commit", rf"(?m)^\[(?:detached HEAD|[^\s\]]+)(?: \(root-commit\))? (?P<ref>{_HASH})\] "),
    ("gh", "pull_request", rf"(?m)^{_PULL_REQUEST_URL}\r?$"),
    ("gh", "issue", rf"(?m)^{_ISSUE_URL}\r?$"),
)


class _Text(NamedTuple):
    session: int
    message: int | None
    at: int | None
    place: str  # "words", or the program that printed it.
    text: str


class Finder:
    """Finds references. SQLite picks the texts that may hold one, and Polars reads them, many sessions at a time."""

    def __init__(self, db: Connection, bodies: Bodies) -> None:
        self._db = db
        self._bodies = bodies
        self._texts: list[_Text] = []
        self._characters = 0

    def read(self, bounds: dict[str, int]) -> None:
        """Add the references in what a session has within these bounds. Some of them are stored only by `flush`."""
        session = bounds["session"]
        if not bounds["after_doc"]:
            self._db.execute(SQL["clear"], bounds)
        for message, at, text in self._db.execute(SQL["words"], bounds):
            self._add(_Text(session, message, at, "words", text))
        for call, origin, message, at, page, slot, ran_git, ran_gh in self._db.execute(SQL["outputs"], bounds):
            for block in self._bodies.blocks(page, slot, None):
                if type(block) is not ToolResult or identity(origin, "call", block.key) != call:
                    continue
                if ran_git:
                    self._add(_Text(session, message, at, "git", block.text))
                if ran_gh:
                    self._add(_Text(session, message, at, "gh", block.text))
        if self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        """Store the references in the texts that were read so far."""
        # Less text would not repay the time that Polars takes to load.
        find = _with_polars if self._characters >= FEW_CHARACTERS else _one_by_one
        self._db.executemany(SQL["add"], find(self._texts))
        self._texts = []
        self._characters = 0

    def _add(self, text: _Text) -> None:
        self._texts.append(text)
        self._characters += len(text.text) + _ROW_OVERHEAD


def _one_by_one(texts: list[_Text]) -> Iterator[tuple[Any, ...]]:
    for session, message, at, place, text in texts:
        for wanted, kind, pattern in _PATTERNS:
            for found in re.finditer(pattern, text) if wanted == place else ():
                parts = found.groupdict()
                yield (
                    session,
                    message,
                    at,
                    kind,
                    parts["ref"],
                    parts.get("repository"),
                    parts.get("url"),
                    place != "words",
                )


def _with_polars(texts: list[_Text]) -> list[tuple[Any, ...]]:
    import polars as pl

    schema = {"session": pl.Int64, "message": pl.Int64, "at": pl.Int64, "place": pl.String, "text": pl.String}
    frame = pl.DataFrame([tuple(text) for text in texts], schema, orient="row").lazy()
    found = [
        frame.filter(pl.col("place") == place, pl.col("text").str.contains(pattern))
        .with_columns(pl.col("text").str.extract_all(pattern))
        .explode("text")
        .with_columns(pl.col("text").str.extract_groups(pattern), kind=pl.lit(kind), created=place != "words")
        .unnest("text")
        for place, kind, pattern in _PATTERNS
    ]
    columns = ("session", "message", "at", "kind", "ref", "repository", "url", "created")
    return pl.concat(found, how="diagonal").select(columns).unique().collect().rows()
