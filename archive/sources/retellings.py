"""A session that its tool records in several forms, which share no message ids.

Each form has a rank, and notes which turn its messages belong to. Lineage then shows each turn only in the form of
the highest rank that has it: see lineage/retellings.py.
"""

from ...schemas import records as r
from ..ids import identity, public
from . import common

WHOLE_SESSION = "whole/1"  # As a turn: for forms whose prompts cannot be matched, so that the best one stands alone.


def turn_of(prompt: r.Message, seen: dict[str, int]) -> str:
    """Name the turn that a prompt opens: by its words, and by how often `seen` has met them."""
    words = " ".join(block.text for block in prompt.blocks if isinstance(block, r.Text))
    return common.numbered(seen, common.words_digest(words))


def note(origin: str, message: r.Message, rank: int, turn: str, is_prompt: bool) -> r.Fact:
    """Say which turn a message belongs to. The form of the highest rank need only note its prompts."""
    session = public(identity(origin, "session", message.session))
    entry = identity(origin, "message", message.key)
    words, _, occurrence = turn.partition("/")
    data = {
        "entry": entry,
        "rank": rank,
        "words": words,
        "occurrence": int(occurrence or 1),
        "is_prompt": is_prompt,
    }
    return r.Fact("retelling", f"{session}/{public(entry)}", data, message.session, revision=rank)
