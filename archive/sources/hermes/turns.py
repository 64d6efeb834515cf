"""What Hermes's database and its two kinds of trace have in common, so that a session in all three counts once.

They share no message ids. Words are known by their content and by how often it has come up; a tool call by its id;
and a request by its counts. The database has only totals, from which lineage takes the requests of any trace.

`said`, `called` and `answered` give a message a provisional key, "<kind> <content>", which `placed` makes unique.
"""

import re
from typing import Any, NamedTuple

from ....schemas import records as r
from ...texts import strings_in
from .. import common
from ..common import as_dict, as_list, as_text, prose

SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
# How the harness's own messages begin. It sends them in the user's role.
_INJECTED = (
    *SUMMARIES,
    "[ASYNC DELEGATION",
    "[auto-continue]",
    "[SYSTEM:",
    "[System:",
    "[System note:",
    "[IMPORTANT: Background process ",
    "[IMPORTANT: MCP servers have been reloaded",
    "[IMPORTANT: The following skill(s) were listed",
    "[IMPORTANT: The user has invoked the ",
    "[IMPORTANT: You are running as a scheduled cron job",
    "[Background process ",
    "[Continuing toward ",
    "[Note: model was just switched",
    "[PRIOR CONTEXT",
    "[Your active task list",
    "You've reached the maximum number of tool-calling iterations",
    "You just executed tool calls but returned an empty response",
)
_NOTES_BEFORE_PROMPT = ("[System note:", "[Note: model was just switched")
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "([^"]+)"')
_SKILL_WORDS = "the following instruction alongside the skill invocation: "
_BUNDLE_WORDS = "\nUser instruction: "
_STEER_OPENING = "\n\n[OUT-OF-BAND USER MESSAGE"
_STEER_CLOSING = "\n[/OUT-OF-BAND USER MESSAGE]"
_DENIAL_REASON = re.compile(r'Reason given by the user: "(.*)"\.', re.DOTALL)


class Tokens(NamedTuple):
    """Counts under the names of the database's columns."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    def minus(self, other: "Tokens") -> "Tokens":
        return Tokens(*(max(ours - theirs, 0) for ours, theirs in zip(self, other, strict=True)))


def content_blocks(content: Any) -> list[r.Block]:
    if not isinstance(content, list):
        return prose(content)
    blocks: list[r.Block] = []
    for part in content:
        if not isinstance(part, dict):
            blocks += prose(part)
        elif "text" in part:
            blocks += prose(part["text"])
        else:
            image = part.get("image_url") or part.get("source") or part
            if isinstance(image, dict):
                image = image.get("url") or image.get("path")
            blocks.append(common.attachment_at(image))
    return blocks


def words_of(blocks: list[r.Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, r.Text)).strip()


def said(session: str, role: str, content: Any, thinking: Any = None, automatic: bool = False) -> list[r.Message]:
    """Returns the messages for some words and the thinking before them. If `automatic`, no person is the user."""
    blocks = content_blocks(content)
    words = words_of(blocks)
    is_from_person = role == "user" and not automatic
    author: r.Author = "injected"
    if role == "assistant":
        author = "assistant"
    elif is_from_person and not words.startswith(_INJECTED):
        author = "human"
    messages = []
    if thinking:
        messages.append(r.Message(session, f"thought {thinking}", role, author, [r.Thinking(as_text(thinking))]))
    if is_from_person and author == "injected":
        messages += _typed(session, _typed_within(words))
    if blocks:
        messages.append(r.Message(session, f"{role} {words}", role, author, blocks))
    return messages


def _typed_within(words: str) -> str:
    """Returns what the person typed, where the harness put a note before it or expanded a skill around it."""
    if skill := _SKILL.match(words):
        if _SKILL_WORDS in words:
            instruction = words.rpartition(_SKILL_WORDS)[2].partition("\n\n[Runtime note:")[0]
        else:
            instruction = words.partition("\n\n[Loaded as part of the ")[0].partition(_BUNDLE_WORDS)[2]
        return f"/{skill[1].lstrip('/')} {instruction}"
    while words.startswith(_NOTES_BEFORE_PROMPT):
        words = words.partition("]\n\n")[2]
    return "" if words.startswith(_INJECTED) else words


def _typed(session: str, words: str) -> list[r.Message]:
    words = words.strip()
    return [r.Message(session, f"typed {words}", "user", "human", prose(words))] if words else []


def called(session: str, call_id: Any, name: Any, arguments: Any) -> r.Message:
    return r.Message(session, f"call {call_id}", "assistant", "assistant", [common.tool_call("", name, arguments)])


def calls_in(session: str, calls: Any) -> list[r.Message]:
    messages = []
    for call in as_list(calls):
        function = as_dict(call.get("function")) or call
        call_id = call.get("id") or call.get("call_id")
        messages.append(called(session, call_id, function.get("name"), function.get("arguments")))
    return messages


def answered(session: str, call_id: Any, content: Any, status: Any = None) -> list[r.Message]:
    """Returns a call's result, and then what the person typed to refuse the call or while it ran."""
    blocks = content_blocks(content)
    whole = words_of(blocks)
    # The result is JSON, and the harness may add a warning or the person's words after it.
    written = whole.partition("\n\n[")[0]
    added = whole[len(written) :]
    fields = as_dict(common.json_or_text(written))
    strings = strings_in(fields)
    text = "\n".join(strings) + added if strings else whole  # Left escaped, a line's first word could not be found.
    error = as_text(fields.get("error"))
    refused = error.startswith("BLOCKED") and "user" in error.lower()
    exit_code = fields.get("exit_code")
    if type(exit_code) is not int or abs(exit_code) >= 1 << 33:
        exit_code = None
    result = r.ToolResult("", text, _failed(fields, exit_code, status), None if refused else exit_code, refused)
    files = [block for block in blocks if isinstance(block, r.Attachment)]
    messages = [r.Message(session, f"result {call_id}", "tool", "tool", [result, *files], glued=True)]
    if refused and (reason := _DENIAL_REASON.search(error)):
        messages += _typed(session, reason[1])
    if added.endswith(_STEER_CLOSING):
        for steer in added.split(_STEER_OPENING)[1:]:
            messages += _typed(session, steer.partition("]\n")[2].partition(_STEER_CLOSING)[0])
    return messages


def _failed(fields: dict[str, Any], exit_code: int | None, status: Any) -> bool | None:
    if exit_code or fields.get("error") or fields.get("success") is False or status in ("error", "blocked"):
        return True
    if exit_code == 0 or fields.get("success") is True or status in ("ok", "completed"):
        return False
    return None


def final_key(provisional_key: str, scope: str, count: int) -> str:
    kind, _, content = provisional_key.partition(" ")
    return r.scoped(scope, f"{common.fingerprint(content)}/{count}/{kind}")


def placed(message: r.Message, scope: str, count: int, at: int | None, model: str | None) -> r.Message:
    """Gives the message its final key. The nth result with an id answers the nth call with it."""
    message.key = final_key(message.key, scope, count)
    message.at = at
    message.model = model if message.author == "assistant" else None
    message.glued = message.author in ("tool", "injected")
    block = message.blocks[0]
    if isinstance(block, r.ToolCall | r.ToolResult):
        block.key = message.key.rpartition("/")[0]
    return message


def counted(seen: dict[str, int], message: r.Message, scope: str) -> int:
    """Returns how often this content has come up, this time included."""
    return int(common.numbered(seen, scope, message.key).partition("/")[2])


def total(session: str, place: object, model: str | None, at: int | None, tokens: Tokens) -> r.Usage:
    return r.Usage(
        session,
        r.scoped(session, f"model {place}"),
        anchor=None,
        model=model,
        at=at,
        input=tokens.input_tokens,
        cache_read=tokens.cache_read_tokens,
        cache_write=tokens.cache_write_tokens,
        output=tokens.output_tokens,
        reasoning=tokens.reasoning_tokens or None,
    )
