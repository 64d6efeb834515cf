"""One line of a Claude Code transcript: its shape, and its content as blocks."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ...schemas import records as r
from . import common
from .claude_code_text import split_prompt

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b")
_SPILL = re.compile(r"saved to: (?:.*[/\\]([^/\\\n]+)[/\\]tool-results)?(?:.*[/\\])?([^/\\\n]+)")


class Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None
    source: Any = None


class Lifetimes(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = 0


class Tokens(Struct, gc=False):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0
    cache_creation: Lifetimes | None = None


class Body(Struct, gc=False):
    content: str | list[Part | str] | None = None
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Tokens | None = None


class Outcome(Struct, gc=False, rename="camel"):
    agent_id: Any = None


class Progress(Struct, gc=False, rename="camel"):
    agent_id: Any = None


class Line(Struct, gc=False, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    is_sidechain: bool | None = False
    is_meta: bool | None = False
    is_compact_summary: bool | None = False
    message: Body | str | None = None
    request_id: str | None = None
    tool_use_result: Outcome | str | list[msgspec.Raw] | bool | float | None = None
    forked_from: dict[str, Any] | None = None
    origin: Any = None
    subtype: str | None = None
    content: Any = None
    attachment: Any = None
    data: Progress | str | list[msgspec.Raw] | bool | float | None = None


def parts_of(content: str | list[Part | str] | None) -> list[Part]:
    parts = [content] if isinstance(content, str) else content or []
    return [Part("text", part) if isinstance(part, str) else part for part in parts]


def first_text(body: Body) -> str:
    return next((part.text for part in parts_of(body.content)), "")


def body_of(line: Line) -> Body:
    return line.message if isinstance(line.message, Body) else Body(line.message or line.content)


def user_message(
    line: Line, session: str, key: str, parent: str | None, at: int | None, delegated: bool, main: str
) -> r.Message:
    blocks: list[r.Block] = []
    from_tool = False
    for part in parts_of(body_of(line).content):
        if part.type == "tool_result":
            from_tool = True
            blocks += result_blocks(part, line, main)
        elif part.type == "text":
            blocks += split_prompt(part.text)
        elif part.source:
            blocks.append(media_block(part.source))
    if from_tool and not any(type(block) is r.Text for block in blocks):
        return r.Message(session, key, "user", "tool", blocks, at, None, parent, True)
    automatic = common.as_dict(line.origin).get("kind") not in (None, "human")
    injected = bool(delegated or line.is_meta or line.is_compact_summary or automatic)
    return prompt_message(blocks, session, key, parent, at, "user", injected)


def prompt_message(
    blocks: list[r.Block], session: str, key: str, parent: str | None, at: int | None, role: str, injected: bool
) -> r.Message:
    if injected or not common.has_own_words(blocks):
        return r.Message(session, key, role, "injected", common.as_injected(blocks), at, None, parent, True)
    return r.Message(session, key, role, "human", blocks, at, None, parent)


def media_block(source: Any) -> r.Attachment:
    source = common.as_dict(source)
    if source.get("type") == "text":
        return r.Attachment(media_type=source.get("media_type"), text=common.as_text(source.get("data")))
    return r.Attachment(source.get("url"), source.get("media_type"), data=source.get("data"))


def result_blocks(part: Part, line: Line, main: str) -> list[r.Block]:
    media: list[r.Block] = []
    if isinstance(part.content, list):
        media = [media_block(item["source"]) for item in part.content if "source" in common.as_dict(item)]
        texts = (
            common.as_dict(item).get("text", item) for item in part.content if "source" not in common.as_dict(item)
        )
        text = "\n".join(map(common.as_text, texts))
    else:
        text = common.as_text(part.content)
    result = r.ToolResult(part.tool_use_id, text, bool(part.is_error))
    if part.is_error:
        result.refused = text.startswith(("The user doesn't", "[Request interrupted by user"))
        result.exit_code = int(code[1]) if (code := _EXIT_CODE.match(text)) else None
    if isinstance(line.tool_use_result, Outcome) and isinstance(line.tool_use_result.agent_id, str):
        result.child = r.scoped(main, line.tool_use_result.agent_id)
    if text.startswith("<persisted-output>") and (spill := _SPILL.search(text, 0, 1500)):
        # A fork replays the path of the session that wrote the file.
        result.spill = r.scoped(spill[1] if spill[1] and common.UUID.fullmatch(spill[1]) else main, spill[2].strip())
    return [result, *media]
