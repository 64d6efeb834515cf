"""Text that was typed while Claude Code was busy.

Each change to the queue is a `queue-operation` line. Text that is dequeued starts a turn, and gets a `user` line.
Text that is removed was taken in by the running turn. Newer releases then write an attachment, and older ones
write nothing, so the queue is its only record.
"""

from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ...times import from_iso
from .. import common
from .lines import Line, Part, Queue, Queued, Step
from .prompts import prompt_message
from .text import is_task_record, split_prompt

_MOST_QUEUED = 64


def apply_operation(fields: dict[str, Any], line: Line, queue: Queue) -> None:
    """Follow one change to the queue."""
    operation = fields.get("operation")
    text = _text_of(line.content)
    if operation == "enqueue" and is_task_record(text):
        # It never starts a turn, and gets no other line.
        queue.absorbed = [*queue.absorbed, Queued(str(line.timestamp), text, False)][-_MOST_QUEUED:]
    elif operation == "enqueue":
        is_typed = not text or common.has_own_words(_blocks_of(text))
        queue.waiting.append(Queued(str(line.timestamp), text, is_typed))
        if len(queue.waiting) > _MOST_QUEUED:
            queue.waiting.remove(min(queue.waiting, key=lambda entry: entry.is_typed))
    elif operation == "dequeue":
        queue.dequeued += 1  # It does not say which. The line that follows does.
    elif operation in ("popAll", "popOne"):  # The person took it back, to edit it.
        if not _take(queue.waiting, {text}):
            _take(queue.absorbed, {text})
    elif operation == "remove":
        entry = _take(queue.waiting, {text}) if text else _take_next(queue.waiting)
        was_absorbed = str(fields.get("reason") or "absorbed").startswith("absorbed")
        if entry and entry.text and was_absorbed and not entry.is_recorded:
            queue.absorbed = [*queue.absorbed, entry][-_MOST_QUEUED:]


def claim_for_prompt(parts: list[Part], said: r.Message, queue: Queue) -> Queued | None:
    """Take the text of a `user` line off the queue. Returns its entry, if it has one."""
    texts = _texts_of(parts) | {block.text for block in said.blocks if type(block) is r.Text}
    entry = _take(queue.waiting, texts) or _take(queue.absorbed, texts)
    if entry:
        queue.dequeued = max(queue.dequeued - 1, 0)
        return entry
    if not queue.dequeued or said.author != "human":
        return None
    given = _take(queue.given, texts)
    if given is None:  # The line words it otherwise, or joins several entries.
        for _ in range(min(queue.dequeued, len(queue.waiting))):
            _take_next(queue.waiting)
    queue.dequeued = 0
    return given


def claim_for_attachment(parts: list[Part], queue: Queue) -> Queued | None:
    """Note that queued text has an attachment. Returns its entry, if it has one."""
    texts = _texts_of(parts)
    absorbed = _take(queue.absorbed, texts)
    if absorbed:
        return absorbed
    for entry in queue.waiting:
        if entry.text in texts and not entry.is_recorded:
            entry.is_recorded = True  # It stays, for the `remove` that is still to come.
            return entry
    return _take(queue.given, texts)


def absorbed_prompts(session: str, queue: Queue) -> Iterator[r.Item]:
    """Yield the prompts that the running turn took in, and that no other line has recorded."""
    absorbed = queue.absorbed
    queue.absorbed = []
    queue.given = [*queue.given, *absorbed][-_MOST_QUEUED:]
    for entry in absorbed:
        entry.is_given = True
        step = Step(session, key_of(entry), None, from_iso(entry.timestamp))
        message = prompt_message(step, _blocks_of(entry.text))
        message.glued = True  # No line names it as a parent.
        yield message


def former_message(session: str, line: Line, at: int | None) -> Iterator[r.Item]:
    """Keep queued text for citations. An earlier parser could take any entry for the one that was removed."""
    if isinstance(line.content, str) and line.content:
        key = key_of(Queued(str(line.timestamp), line.content, is_typed=False))
        message = prompt_message(Step(session, key, None, at), _blocks_of(line.content))
        yield common.former_blocks("claude-code", message)


def key_of(entry: Queued) -> str:
    return common.fingerprint(entry.timestamp, entry.text)


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        texts = (common.as_name(common.as_dict(part).get("text")) for part in content)
        return "\n".join(filter(None, texts))
    return content if isinstance(content, str) else ""


def _texts_of(parts: list[Part]) -> set[str]:
    """Return each text that the queue may have had for a prompt with these parts."""
    texts = [part.text for part in parts]
    return {*texts, "\n".join(filter(None, texts))}


def _blocks_of(text: str) -> list[r.Block]:
    return [r.Context(text)] if is_task_record(text) else split_prompt(text)


def _take(entries: list[Queued], texts: set[str]) -> Queued | None:
    """Remove and return the first entry that has one of these texts."""
    for position, entry in enumerate(entries):
        if entry.text in texts:
            return entries.pop(position)
    return None


def _take_next(entries: list[Queued]) -> Queued | None:
    """Remove and return the entry whose turn it is. What the person typed goes before the harness's notices."""
    if not entries:
        return None
    entry = max(entries, key=lambda entry: (entry.is_recorded, entry.is_typed))
    entries.remove(entry)
    return entry
