"""The prose of a Codex rollout, and who wrote it."""

import re
from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from .. import common
from ..common import as_dict, as_list, as_text, fingerprint
from . import content as codex_content
from .lines import Payload
from .state import Position, Reader, StandIn, State

_KNOWN_TAGS = "environment_context|skill|turn_aborted|recommended_plugins|user_instructions|permissions instructions"
# Codex wraps its own text in an element, and releases add new ones: any whole snake_case element counts.
_HARNESS = re.compile(
    r"\s*(?:# AGENTS\.md|Warning: apply_patch was requested via|</?image(?: name=[^>]*)?>\s*$"
    rf"|<(?:{_KNOWN_TAGS})>"
    r"|<([a-z]+(?:_[a-z]+)+)(?: [^>]*)?>(?s:.*)</\1>\s*$)"
)
# Text that is the harness's even if it is echoed as input.
_SURELY_HARNESS = re.compile(
    rf"\s*(?:# AGENTS\.md instructions|Warning: apply_patch|<(?:{_KNOWN_TAGS}|subagent_notification|user_action"
    r"|user_shell_command|hook_prompt|goal_context|codex_internal_context|(?:codex|realtime)_delegation)[ >])"
)
# What a scheduler or the harness submits in the place of a prompt.
_AUTOMATIC_PROMPT = re.compile(
    r"\s*(?:<heartbeat>\s*<automation_id>|Automation: .*\nAutomation ID: "
    r"|Warning: The maximum number of unified exec processes|Warning: Your account was flagged for"
    r"|Another language model started to solve this problem|You were originally given instructions from a user)"
)
_APPROVED_PLAN = re.compile(r"A previous agent produced the plan below.*\s+#+ +(?P<title>.+)")
_CWD = re.compile(r"<cwd>(.+?)</cwd>|^Current working directory: (.+)", re.M)
_IDE_OPENINGS = ("# Context from my IDE", "# Files mentioned")
_IDE_REQUEST = re.compile(r"^#+ My request(?: for Codex)?:?[ \t]*\r?\n", re.M)
_IMPORT_MARKER = "<EXTERNAL SESSION IMPORTED>"
_SILENT_VOICE_ITEMS = (
    "bem_item_promoted",
    "realtime_session_closed",
    "realtime_session_started",
    "session_input_saved",
    "turn_input_accepted",
)

# The events and completed items that repeat prose, with the role of the item that they repeat.
ECHO_ROLES = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
    "Plan": "assistant",
    "agent_reasoning": "reasoning",
    "agent_reasoning_raw_content": "reasoning",
    "Reasoning": "reasoning",
}


def read_message(reader: Reader, item: Payload) -> Iterator[r.Item]:
    state = reader.state
    metadata = as_dict(item.internal_chat_message_metadata_passthrough)
    labels = as_list(metadata.get("content_item_kinds"))
    blocks = _blocks(item.content, labels, from_user=item.role == "user")
    is_own_words = item.role != "user" or common.has_own_words(blocks)
    replaces = _take_stand_in(state, item.role) if is_own_words else None
    if item.role not in ("developer", "system"):
        state.has_items = True
    message = _prose_message(reader, item.role, blocks, replaces)
    match message.blocks:
        case [r.Text(text), *others] if item.role == "user" and not is_own_words:
            if not (others or labels or state.is_subagent or _SURELY_HARNESS.match(text)):
                state.possible_prompt = Position(message.key, message.parent)
            if not state.has_cwd:
                yield from note_cwd(state, _cwd_in(message.blocks))
            message.blocks += codex_content.user_command(message.key, text)
        case [r.Text(text)] if message.author == "human" and len(state.prompt_parents) == 1:
            plan = _APPROVED_PLAN.match(text)
            if plan:
                yield r.Session(state.thread, title=plan["title"], weight=-1)
    yield message


def read_reasoning(reader: Reader, item: Payload) -> Iterator[r.Item]:
    parts = [*as_list(item.summary), *as_list(item.content)]
    text = "\n\n".join(part["text"] for part in parts if part.get("text"))
    if text:
        yield _thinking_message(reader, text, _take_stand_in(reader.state, "reasoning"))
    else:
        yield r.PassedOver("encrypted")


def read_echo(reader: Reader, kind: str, item: dict[str, Any] | None = None) -> r.Item:
    """Read an event, or a completed `item`, that repeats prose. In a file of events alone it is the only copy."""
    state = reader.state
    role = ECHO_ROLES[kind]
    candidate = state.possible_prompt
    state.possible_prompt = None
    # A fork is made from response items, even where `forget` has blanked those that it replayed.
    has_items = state.has_items or state.is_fork
    if has_items and not (candidate and role == "user"):
        return r.PassedOver("echo")
    parts = _echoed_parts(item or reader.all_fields())
    text = "\n\n".join(part["text"] for part in parts if part.get("text"))
    if not has_items:
        return _stand_in(reader, role, parts, text)
    # Codex echoes a user's item only if it was typed.
    if candidate and fingerprint("user", text) in candidate.key and not reader.is_unmatched_copy:
        state.note_prompt(candidate.parent)
        return reader.message(candidate.key, "user", "human", [r.Text(text)], candidate)
    return r.PassedOver("echo")


def read_agent_mail(reader: Reader, mail: Payload) -> Iterator[r.Item]:
    """Read what one agent sent to another."""
    blocks = _blocks(mail.content, [], from_user=False)
    yield _prose_message(reader, "", blocks) if blocks else r.PassedOver("encrypted")


def read_speech(reader: Reader, item: Payload) -> Iterator[r.Item]:
    """Read a part of a voice conversation."""
    state = reader.state
    fields = reader.all_fields()
    speech = as_dict(as_dict(fields.get("channels")).get("voice_transcript")) or fields
    blocks = common.prose(speech.get("text"))
    if item.type not in ("transcript_segment", "frame"):
        yield r.Event(state.thread, item.type, reader.at, unknown=item.type not in _SILENT_VOICE_ITEMS)
    elif blocks:
        is_user = speech.get("role") == "user"
        key = f"speech/{state.global_key(fields['id'])}"
        role = "user" if is_user else "assistant"
        author: r.Author = "human" if is_user else "assistant"
        # The voice has a model of its own, which the rollout does not name.
        yield r.Message(state.thread, key, role, author, blocks, reader.at, parent=state.append(key))
    else:
        yield r.PassedOver("bookkeeping")


def note_cwd(state: State, cwd: object) -> Iterator[r.Item]:
    """Take the working folder from elsewhere, for a file whose header has none."""
    if cwd and isinstance(cwd, str):
        state.has_cwd = True
        yield r.Session(state.thread, cwd=cwd, weight=-1)


def _prose_message(reader: Reader, role: str, blocks: list[r.Block], replaces: Position | None = None) -> r.Message:
    state = reader.state
    content = [_key_content(block) for block in blocks if not _is_audio(block)]
    author: r.Author = "injected"
    if role == "assistant":
        author = "assistant"
    elif role == "user" and common.has_own_words(blocks):
        for turn in (state.turn, state.former_turn):
            if turn and not turn.id:  # Without turn ids, a turn is known by the prompts that led to it.
                turn.restart(fingerprint(turn.prefix or state.scope, *content))
        if not replaces:
            state.note_prompt(state.next_parent or state.last_key)
        if _is_typed(reader, blocks):
            author = "human"
    else:
        blocks = common.as_injected(blocks)
    if reader.is_unmatched_copy:
        author = "injected"
    key = _settled_key(reader, reader.content_key(role, *content), replaces)
    return reader.message(key, role or "agent", author, blocks, replaces)


def _key_content(block: r.Block) -> str | None:
    return block.data if type(block) is r.Attachment else getattr(block, "text", None) or None


def _is_audio(block: r.Block) -> bool:
    """Audio is no part of a key, so that keys are those which version 1 of the parser gave."""
    return type(block) is r.Attachment and (block.media_type or "").startswith("audio/")


def _thinking_message(reader: Reader, text: str, replaces: Position | None = None) -> r.Message:
    key = _settled_key(reader, reader.content_key("reasoning", text), replaces)
    return reader.message(key, "assistant", "assistant", [r.Thinking(text)], replaces)


def _is_typed(reader: Reader, blocks: list[r.Block]) -> bool:
    """Whether a person gave this prompt, and not another agent or a scheduler."""
    state = reader.state
    if state.is_subagent and (state.parent_is_subagent or not reader.is_inherited):
        return False
    return not any(type(block) is r.Text and _AUTOMATIC_PROMPT.match(block.text) for block in blocks)


def _stand_in(reader: Reader, role: str, parts: list[dict[str, Any]], text: str) -> r.Item:
    """Make a message from an event."""
    state = reader.state
    blocks = _blocks(parts, ["user.text"] * len(parts), from_user=role == "user")
    if not blocks or text.isspace() or text == _IMPORT_MARKER:
        return r.PassedOver("echo")
    if role == "user" and _SURELY_HARNESS.match(text):
        blocks = [r.Context(text)]
    turn_before = state.turn.copy()
    former_turn = state.former_turn
    state.former_turn = None  # Version 1 of the parser gave events no key.
    message = _thinking_message(reader, text) if role == "reasoning" else _prose_message(reader, role, blocks)
    state.former_turn = former_turn
    state.stand_in = StandIn(role, Position(message.key, message.parent), turn_before)
    return message


def _take_stand_in(state: State, role: str) -> Position | None:
    """Return the place of the event that announced this item, if a message was made from that event."""
    stand_in = state.stand_in
    if stand_in is None or role not in ("user", "assistant", "reasoning"):
        return None
    state.stand_in = None
    if stand_in.role != role or stand_in.turn_before.id != state.turn.id:
        return None
    state.turn = stand_in.turn_before
    return stand_in.position


def _settled_key(reader: Reader, key: str, replaces: Position | None) -> str:
    """An item takes its stand-in's key, even where it says more than the event did."""
    if replaces is None or replaces.key == key:
        return key
    for former in reader.former_keys:
        former.key = replaces.key
    reader.former_keys.append(r.FormerKey("message", key, replaces.key))
    return replaces.key


def _echoed_parts(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The content of an event or a completed item, in the form of a response item's."""
    images = [{"image_url": url} for url in as_list(fields.get("images"))]
    texts = [fields.get("message"), fields.get("text")]
    texts += as_list(fields.get("summary_text")) + as_list(fields.get("raw_content"))
    content = [as_dict(part) for part in as_list(fields.get("content"))]
    return [*images, *({"text": as_text(text)} for text in texts if text), *content]


def _cwd_in(blocks: list[r.Block]) -> str | None:
    for block in blocks:
        if type(block) is r.Text and block.text.lstrip().startswith("<environment_context>"):
            found = _CWD.search(block.text)
            if found:
                return (found[1] or found[2]).replace("&amp;", "&").strip()
    return None


def _blocks(content: Any, labels: list[Any], from_user: bool) -> list[r.Block]:
    """Convert a message's parts. Newer releases give each a label that says who wrote it."""
    parts = [{"text": content}] if isinstance(content, str) else content or []
    is_labelled = len(labels) == len(parts)
    blocks: list[r.Block] = []
    for number, part in enumerate(parts):
        text = part.get("text")
        if "image_url" in part or "audio_url" in part:
            blocks.append(common.attachment_at(part.get("image_url") or part.get("audio_url")))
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
