"""A session's title: the provider's, else the first prompt that says what the session is about."""

import re
from enum import IntEnum
from typing import NamedTuple

from ..normalizer import tokens_of
from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
TITLE_LENGTH = 120
_SUMMARY_WEIGHT = 2  # Among a session's titles, that of a summary written for one of its messages.
# What a harness puts around pasted text, or in place of it.
_PASTE_MARKERS = re.compile(r"</?pasted_content\b[^>]*>|\[(?:Image|Pasted text) #\d+[^\]]*\]")
_SLASH_COMMAND = re.compile(r"/(?P<name>[\w:.-]+)(?P<arguments> .*)?")
_SHELL_COMMAND = re.compile(r"![ !]?[\w./~$]")
_WORD = re.compile(r"[^\W\d_]+")
# Commands that set the tool up, whatever follows them.
_SETUP_COMMANDS = re.compile(
    r"add-dir|agents|approvals|auth|cd|clear|color|compact|compress|config|context|cost|effort|exit|export|fast"
    r"|help|ide|login|logout|mcp|memory|model|new|permissions|plugins?|quit|rename|resume|sandbox|settings"
    r"|bashes|doctor|hooks|release-notes|skills|stats|status|tasks|theme|todos|usage"
)
_SMALL_TALK = re.compile(
    r"[a-z]|again|ahead|and|carry|continue|do|go|hello|hey|hi|it|no|ok|okay|on|please|proceed|resume|retry|sure"
    r"|thank|thanks|there|try|yeah|yep|yes|you"
)


class _Kind(IntEnum):
    """Kinds of prompt, from the one that says most about its session to the one that says least."""

    REQUEST = 0
    BARE_COMMAND = 1  # "/review"
    SHELL_COMMAND = 2  # "!git fetch"
    SMALL_TALK = 3  # "hi", "yes please", "2"
    SETUP_COMMAND = 4  # "/clear", "/model opus"


def title_of(
    db: Connection, session: int, given: tuple[str, int] | None, relation: str | None, is_one_log: bool
) -> str | None:
    """Choose the session's title. `given` is its `given_title`, and `is_one_log` is true if that is known."""
    key = {"session": session}
    title, weight = given or ("", 0)
    if not title or weight < _SUMMARY_WEIGHT:
        title = scalar(db, SQL["summary_title"], key) or title
    if title:
        return " ".join(title.split())
    if relation == "compaction":
        return "Compaction summary"

    values = key | {"is_merged": not is_one_log and scalar(db, SQL["is_merged"], key)}
    prompt = _best_prompt(db, db.execute(SQL["own_prompts"], values).fetchall())
    prompt = prompt or _best_prompt(db, db.execute(SQL["other_prompts"], values).fetchall())
    if len(prompt) > TITLE_LENGTH:
        return prompt[: TITLE_LENGTH - 1].rstrip() + "…"
    return prompt or None


class Change(NamedTuple):
    session: int
    old_title: str | None
    title: str | None


def index_words(db: Connection, changes: list[Change]) -> None:
    """Replace the words by which search finds these sessions' titles. Sorted, they touch each page once."""
    old = {(word, change.session) for change in changes for word in tokens_of(change.old_title or "")}
    new = {(word, change.session) for change in changes for word in tokens_of(change.title or "")}
    db.executemany(SQL["remove_word"], sorted(old - new))
    db.executemany(SQL["add_word"], sorted(new))


def given_title(db: Connection, session: int) -> tuple[str, int] | None:
    """Return the title that the parsers gave, and its weight."""
    rows = db.execute(SQL["given_title"], {"session": session}).fetchall()
    return rows[0] if rows else None


def is_request(title: str | None) -> bool:
    """Whether no later prompt could make a better title."""
    return bool(title) and _kind_of(title or "") is _Kind.REQUEST


def _best_prompt(db: Connection, docs: list[tuple[int]]) -> str:
    """Find the first prompt of the best kind. It reads no further than the first request."""
    first_of_kind: dict[_Kind, str] = {}
    for (doc,) in docs:
        words = _as_one_line(scalar(db, SQL["opening_text"], {"doc": doc}) or "")
        if words:
            first_of_kind.setdefault(_kind_of(words), words)
        if _Kind.REQUEST in first_of_kind:
            break
    return first_of_kind[min(first_of_kind)] if first_of_kind else ""


def _as_one_line(prompt: str) -> str:
    return " ".join(_PASTE_MARKERS.sub(" ", prompt).split())


def is_setup_command(prompt: str) -> bool:
    """Whether the prompt is a command such as /model, which the tool acts on by itself."""
    command = _SLASH_COMMAND.fullmatch(prompt)
    return bool(command and _SETUP_COMMANDS.fullmatch(command["name"]))


def _kind_of(words: str) -> _Kind:
    if is_setup_command(words):
        return _Kind.SETUP_COMMAND
    command = _SLASH_COMMAND.fullmatch(words)
    if command and not command["arguments"]:
        return _Kind.BARE_COMMAND
    if _SHELL_COMMAND.match(words):
        return _Kind.SHELL_COMMAND
    if all(_SMALL_TALK.fullmatch(word) for word in _WORD.findall(words.lower())):
        return _Kind.SMALL_TALK
    return _Kind.REQUEST
