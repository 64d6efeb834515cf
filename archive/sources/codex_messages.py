"""The prose of a Codex rollout, and who wrote it."""

import re
from collections.abc import Iterator
from typing import Any

from ...schemas import records as r
from . import common
from .codex_lines import Payload
from .codex_state import Position, Reader
from .common import as_dict, as_list, as_text, fingerprint

_KNOWN_TAGS = "environment_context|skill|turn_aborted|recommended_plugins|user_instructions|permissions instructions"
_SURELY_HARNESS = re.compile(rf"\s*(?:# AGENTS\.md instructions|Warning: apply_patch|<(?:{_KNOWN_TAGS})>)")
# Codex wraps its own text in an element, and releases add new ones: any whole snake_case element counts.
_HARNESS = re.compile(
    r"\s*(?:# AGENTS\.md|Warning: apply_patch was requested via|</?image(?: name=[^>]*)?>\s*$"
    rf"|<(?:{_KNOWN_TAGS})>"
    r"|<([a-z]+(?:_[a-z]+)+)(?: [^>]*)?>(?s:.*)</\1>\s*$)"
)
_IDE_OPENINGS = ("# Context from my IDE", "# Files mentioned")
_IDE_REQUEST = re.compile(r"^#+ My request(?: for Codex)?:?[ \t]*\r?\n", re.M)


def read_message(reader: Reader, item: Payload) -> Iterator[r.Item]:
    state = reader.state
    metadata = as_dict(item.internal_chat_message_metadata_passthrough)
    blocks = _blocks(item.content, as_list(metadata.get("content_item_kinds")), item.role == "user")
    content = [getattr(block, "text", None) or getattr(block, "data", None) for block in blocks]
    author: r.Author = "injected"
    if item.role == "assistant":
        author = "assistant"
    elif item.role == "user" and common.has_own_words(blocks):
        if not state.turn.id:  # Without turn ids, a turn is known by the prompts that led to it.
            state.turn.restart(fingerprint(state.turn.prefix or state.scope, *content))
        state.note_prompt(state.next_parent or state.last_key)
        if reader.is_inherited or not state.is_subagent:
            author = "human"
    else:
        blocks = common.as_injected(blocks)
    message = reader.message(state.content_key(item.role, *content), item.role or "agent", author, blocks)
    if author == "injected" and item.role == "user" and not state.is_subagent and _may_be_typed(blocks):
        state.possible_prompt = Position(message.key, message.parent)
    yield message


def read_reasoning(reader: Reader, item: Payload) -> Iterator[r.Item]:
    parts = [*as_list(item.summary), *as_list(item.content)]
    text = "\n\n".join(part["text"] for part in parts if part.get("text"))
    if text:
        key = reader.state.content_key("reasoning", text)
        yield reader.message(key, "assistant", "assistant", [r.Thinking(text)])


def read_echo(reader: Reader, kind: str) -> Iterator[r.Item]:
    """Settle who wrote the item before this event. Codex echoes a user's item only if it was typed."""
    state = reader.state
    candidate = state.possible_prompt
    state.possible_prompt = None
    if not candidate or kind != "user_message" or candidate.key != state.last_key:
        return
    text = as_text(reader.all_fields().get("message"))
    if fingerprint("user", text) in candidate.key:
        state.note_prompt(candidate.parent)
        blocks: list[r.Block] = [r.Text(text)]
        yield r.Message(state.thread, candidate.key, "user", "human", blocks, reader.at, parent=candidate.parent)


def _blocks(content: Any, labels: list[Any], from_user: bool) -> list[r.Block]:
    """Convert a message's parts. Newer releases give each a label that says who wrote it."""
    parts = [{"text": content}] if isinstance(content, str) else content or []
    is_labelled = len(labels) == len(parts)
    blocks: list[r.Block] = []
    for number, part in enumerate(parts):
        text = part.get("text")
        if "image_url" in part:
            blocks.append(common.attachment_at(part["image_url"]))
        elif text and from_user:
            is_harness = labels[number] != "user.text" if is_labelled else _HARNESS.match(text)
            blocks += [r.Context(text)] if is_harness else _typed_blocks(text)
        elif text:
            blocks.append(r.Text(text))
    return blocks


def _typed_blocks(text: str) -> list[r.Block]:
    """Separate a prompt from the context that an editor put before it."""
    heading = _IDE_REQUEST.search(text) if text.lstrip().startswith(_IDE_OPENINGS) else None
    if heading is None:
        return [r.Text(text)]
    return [r.Context(text[: heading.end()], "ide"), r.Text(text[heading.end() :].strip())]


def _may_be_typed(blocks: list[r.Block]) -> bool:
    """Whether a person may have written what looks like harness text. People use elements too."""
    return len(blocks) == 1 and isinstance(blocks[0], r.Text) and not _SURELY_HARNESS.match(blocks[0].text)
