"""Text that was typed while Claude Code was busy. Older releases record it only in `queue-operation` lines."""

from collections.abc import Iterator
from typing import Any

from ...schemas import records as r
from ..times import from_iso
from . import common
from .claude_code_lines import Part, Queued, State, Step
from .claude_code_prompts import prompt_message
from .claude_code_text import split_prompt

_MOST_QUEUED = 16


def apply_operation(operation: Any, timestamp: str, content: Any, state: State) -> None:
    """Follow one change to the queue. `remove` means that the running turn took the text in."""
    if operation == "enqueue":
        text = content if isinstance(content, str) else ""
        state.queued = [*state.queued, Queued(timestamp, text)][-_MOST_QUEUED:]
    elif operation == "popAll":
        state.queued = [entry for entry in state.queued if entry.text != content]
    elif state.queued:
        texts = [entry.text for entry in state.queued]
        entry = state.queued.pop(texts.index(content) if content in texts else 0)
        if operation == "remove" and entry.text:
            state.absorbed = [*state.absorbed, entry][-_MOST_QUEUED:]


def mark_recorded(parts: list[Part], state: State) -> None:
    """Note that a prompt has a line of its own, so that the queue does not give it again."""
    texts = {part.text for part in parts}
    # The entry stays in the queue, without its text, so that the next `remove` takes the right one.
    state.queued = [entry._replace(text="") if entry.text in texts else entry for entry in state.queued]
    state.absorbed = [entry for entry in state.absorbed if entry.text not in texts]


def absorbed_prompts(session: str, state: State) -> Iterator[r.Item]:
    """Yield the prompts that the running turn took in."""
    absorbed = state.absorbed
    state.absorbed = []
    for entry in absorbed:
        step = Step(session, common.fingerprint(entry.timestamp, entry.text), None, from_iso(entry.timestamp))
        message = prompt_message(step, split_prompt(entry.text))
        message.glued = True  # No line names it as a parent.
        yield message
