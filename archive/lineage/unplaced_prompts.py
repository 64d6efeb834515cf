"""Matching the lines of a prompt history that name no session to the messages that they became."""

import json
from collections.abc import Collection
from typing import NamedTuple

from ...schemas.records import Fact
from ..ids import identity
from ..sources.common import words_digest
from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
_SECOND = 1_000_000
_SAME_MOMENT = 10 * _SECOND
_EARLIEST = 60 * _SECOND  # How long before its line a message may be dated. Some logs round their times down.
_LATEST = 600 * _SECOND  # A prompt may wait in a queue.


class Line(NamedTuple):
    session: int  # The session that the line stands as.
    key: str
    origin: str
    words: str
    cwd: str | None
    at: int


class _Prompt(NamedTuple):
    message: int
    words: str
    cwd: str | None
    at: int


class Placed(NamedTuple):
    certain: list[Line]
    doubtful: list[Line]  # Typed while the sessions ran, and not shown to be another's.


def place(db: Connection, sessions: list[int], messages: Collection[int]) -> Placed:
    """Find the lines that became these messages of these sessions, by their words, folder and time."""
    span = {"sessions": json.dumps(sessions), "before": _LATEST, "after": _EARLIEST}
    lines = [Line(*row) for row in db.execute(SQL["lines"], span)]
    if not lines:
        return Placed([], [])
    prompts = _prompts_near(db, lines)
    ours = db.execute(SQL["sessions"], span).fetchall()
    doubtful = []
    claims: dict[int, list[tuple[int, Line]]] = {}  # For each message, the lines that fit it and how far off they are.
    for line in lines:
        matches = _matches(line, prompts.get(line.words, []))
        own = [prompt for prompt in matches if prompt.message in messages]
        if own and len(own) == len(matches):
            nearest = min(own, key=lambda prompt: abs(prompt.at - line.at))
            claims.setdefault(nearest.message, []).append((abs(nearest.at - line.at), line))
        elif own or (not matches and any(_was_running(line, *session) for session in ours)):
            doubtful.append(line)
    certain = []
    for claimants in claims.values():
        first, *others = [line for _, line in sorted(claimants, key=lambda claim: claim[0])]
        certain.append(first)
        doubtful += others
    return Placed(certain, doubtful)


def markers(lines: list[Line]) -> list[int]:
    """Return the ids that a line's items have, as a session and as a message."""
    return [identity(line.origin, kind, line.key) for line in lines for kind in ("session", "message")]


def markers_of_prompts(db: Connection, messages: Collection[int]) -> list[int]:
    """Return hashes by which to know these prompts in a history that has not been archived yet."""
    prompts = db.execute(SQL["typed"], {"messages": json.dumps(list(messages))})
    return [_prompt_marker(origin, words_digest(text), at) for origin, text, at in prompts]


def markers_that_fit(line: Fact) -> set[int]:
    """Return the hashes of the prompts that this line may have become."""
    at = line.at or 0
    moments = (at - _EARLIEST, at, at + _LATEST)
    return {_prompt_marker(line.data["origin"], line.data["words"], moment) for moment in moments}


def _prompt_marker(origin: str, words: str, at: int) -> int:
    return identity(origin, "prompt", f"{words}/{at // _LATEST}")


def _prompts_near(db: Connection, lines: list[Line]) -> dict[str, list[_Prompt]]:
    """Read every session's prompts of that time, by the digest of their words."""
    times = [line.at for line in lines]
    span = {"origin": lines[0].origin, "first": min(times) - _EARLIEST, "last": max(times) + _LATEST}
    found: dict[str, list[_Prompt]] = {}
    for message, text, cwd, at in db.execute(SQL["prompts"], span):
        prompt = _Prompt(message, words_digest(text), cwd, at)
        found.setdefault(prompt.words, []).append(prompt)
    return found


def _matches(line: Line, prompts: list[_Prompt]) -> list[_Prompt]:
    """Return the prompts that the line may have become. One of the same moment rules out the others."""
    near = [prompt for prompt in prompts if -_EARLIEST <= prompt.at - line.at <= _LATEST]
    in_folder = [prompt for prompt in near if _may_be_same(prompt.cwd, line.cwd)]
    return [prompt for prompt in in_folder if abs(prompt.at - line.at) <= _SAME_MOMENT] or in_folder


def _was_running(line: Line, cwd: str | None, started_at: int, ended_at: int) -> bool:
    return _may_be_same(cwd, line.cwd) and started_at - _SAME_MOMENT <= line.at <= ended_at + _SAME_MOMENT


def _may_be_same(folder: str | None, other: str | None) -> bool:
    return folder is None or other is None or folder == other
