"""How a matter ended in a session: the turn that fixed it, and the last word on it."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from ..lineage.titles import is_setup_command
from ..store.generations import Connection
from ..store.statements import statements
from ..transcripts.outline import outline

SQL = statements(__file__)
_MOST_FOLLOW_UPS = 3
_LONGEST_FOLLOW_UP = 200
# Such a prompt goes on with the matter, and need not name it.
_FOLLOW_UP = re.compile(
    r"^\W*(?:yes|yeah|yep|sure|go ahead|go for|proceed|continue|still|option|[1-4ab]\W*$|(?:ok|okay|go)\W*$)"
    r"|\b(?:fix|do|apply|implement|try|revert|undo|change) (?:it|that|this|them|those|both|so|the (?:fix|plan))\b"
    r"|\b(?:still (?:fail|broken|not|the same)|did ?n[o']t (?:work|help)|go ahead|sounds good|please fix)",
    re.I,
)


@dataclass
class Turn:
    """A prompt, and all that came before the next."""

    prompt: str = ""
    prose: list[str] = field(default_factory=list)
    messages: set[int] = field(default_factory=set)
    edits: dict[int, str] = field(default_factory=dict)  # The path that each message changed.
    answer: int | None = None  # The last thing that the assistant said.


def turns_of(db: Connection, session: int) -> list[Turn]:
    """Split the session's main path into turns."""
    edited = dict(db.execute(SQL["edits"], {"session": session}).fetchall())
    turns = [Turn()]
    for message, author, text in db.execute(SQL["prose"], {"messages": json.dumps(outline(db, session).of(None))}):
        if author == "human" and not is_setup_command((text or "").strip()):
            turns.append(Turn(prompt=text or ""))
        turn = turns[-1]
        turn.messages.add(message)
        if message in edited:
            turn.edits[message] = edited[message]
        if text and author in ("human", "assistant"):
            turn.prose.append(text)
            if author == "assistant":
                turn.answer = message
    return turns


def turns_on(turns: list[Turn], hits: Collection[int], is_on_topic: Callable[[str], bool]) -> list[Turn]:
    """Pick the turns that have a hit or speak of the topic, and those that follow them up."""
    matter: list[Turn] = []
    follow_ups_left = 0
    for turn in turns:
        if not turn.messages.isdisjoint(hits) or any(map(is_on_topic, turn.prose)):
            follow_ups_left = _MOST_FOLLOW_UPS
        elif follow_ups_left and _follows_up(turn, matter[-1]):
            follow_ups_left -= 1
        else:
            follow_ups_left = 0
            continue
        matter.append(turn)
    return matter


def _follows_up(turn: Turn, earlier: Turn) -> bool:
    if len(turn.prompt) <= _LONGEST_FOLLOW_UP and _FOLLOW_UP.search(turn.prompt):
        return True
    # A diagnosis names the file, and the next turn changes it.
    diagnosis = "" if earlier.edits else "\n".join(earlier.prose)
    return any(PureWindowsPath(path).name in diagnosis for path in turn.edits.values())
