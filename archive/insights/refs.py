"""Commits, pull requests and issues that a session names or makes."""

import re
from typing import Any

from ...schemas.records import ToolResult
from ..ids import identity
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import statements

SQL = statements(__file__)
_FEW_CHARACTERS, _BATCH_CHARACTERS = 100_000, 4 << 20
_FORGE = r"(?P<url>https?://[\w.-]+(?::\d+)?/(?P<repository>[\w.-]+(?:/[\w.-]+)+?)/(?:-/)?{}(?P<ref>{}))\b"
_HASH, _NUMBER = "[0-9a-f]{7,40}", "[1-9][0-9]{0,6}"
_PULL_REQUEST_URL = _FORGE.format("(?:pull|pulls|merge_requests|pull-requests)/", _NUMBER)
_ISSUE_URL = _FORGE.format("issues/", _NUMBER)
# Where to look, the kind of thing, and how it is written. A bare "#12" or "abc1234" could be anything.
_PATTERNS = (
    ("words", "commit", _FORGE.format("commits?/", _HASH)),
    ("words", "commit", rf"\b[Cc]ommit(?:ted)?(?: as| hash| in)?[:*]* [`*(]*(?P<ref>{_HASH})\b"),
    ("words", "commit", rf"\bgit (?:show|revert|cherry-pick) (?:--?[\w-]+ )*(?P<ref>{_HASH})\b"),
    ("words", "pull_request", _PULL_REQUEST_URL),
    ("words", "pull_request", rf"(?:\bPR|\b[Pp]ull [Rr]equest):? \[?#(?P<ref>{_NUMBER})\b"),
    ("words", "pull_request", rf"\bgh pr [a-z]+ #?(?P<ref>{_NUMBER})\b"),
    ("words", "issue", _ISSUE_URL),
    ("words", "issue", rf"\b(?i:issue|fix(?:es|ed)|close[sd]|resolve[sd]):? \[?#(?P<ref>{_NUMBER})\b"),
    ("words", "issue", rf"\bgh issue [a-z]+ #?(?P<ref>{_NUMBER})\b"),
    ("git", "commit", rf"(?m)^\[(?:detached HEAD|[^\s\]]+)(?: \(root-commit\))? (?P<ref>{_HASH})\] "),
    ("gh", "pull_request", rf"(?m)^{_PULL_REQUEST_URL}\r?$"),
    ("gh", "issue", rf"(?m)^{_ISSUE_URL}\r?$"),
)


class Finder:
    """SQLite picks the texts that may hold a reference, and Polars reads them, many sessions at a time."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._texts: list[tuple[Any, ...]] = []
        self._characters = 0

    def read(self, bodies: Bodies, session: int) -> None:
        self._db.execute(SQL["clear"], (session,))
        for message, at, text in self._db.execute(SQL["words"], (session,)):
            self._add(session, message, at, "words", text)
        for call, origin, message, at, page, slot, git, gh in self._db.execute(SQL["outputs"], (session,)):
            for block in bodies.blocks(page, slot, None):
                if type(block) is ToolResult and identity(origin, "call", block.key) == call:
                    for program in ["git"] * git + ["gh"] * gh:
                        self._add(session, message, at, program, block.text)

    def _add(self, session: int, message: int | None, at: int | None, place: str, text: str) -> None:
        self._texts.append((session, message, at, place, text))
        self._characters += len(text) + 100

    def flush_if_full(self) -> None:
        if self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        if self._texts:
            self._db.executemany(SQL["add"], _found_in(self._texts))
            self._texts, self._characters = [], 0


def _found_in(texts: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    # Loading Polars would take a third of a small sync, whose few texts usually hold no reference.
    if sum(len(row[-1]) for row in texts) < _FEW_CHARACTERS and not any(
        re.search(pattern, row[-1]) for row in texts for place, _, pattern in _PATTERNS if place == row[-2]
    ):
        return []
    import polars as pl

    schema = {"session": pl.Int64, "message": pl.Int64, "at": pl.Int64, "place": pl.String, "text": pl.String}
    frame = pl.DataFrame(texts, schema, orient="row").lazy()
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
