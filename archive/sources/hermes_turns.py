"""What Hermes's database and its two kinds of trace have in common, so that a session in all three counts once.

They share no message ids. Words are known by their content and by how often it has come up; a tool call by its id;
and usage by the session and the order in which it took up each model, as the database has only totals.
"""

from typing import Any

from ...schemas import records as r
from ..texts import strings_in
from . import common
from .common import as_dict, as_list, as_text, prose

SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_INJECTED = (*SUMMARIES, "[ASYNC DELEGATION", "[auto-continue]", "[SYSTEM:", "[System:", "[System note:")


def content_blocks(content: Any) -> list[r.Block]:
    if not isinstance(content, list):
        return prose(content)
    blocks: list[r.Block] = []
    for part in content:
        if not isinstance(part, dict) or "text" in part:
            blocks += prose(part["text"] if isinstance(part, dict) else part)
        else:
            image = part.get("image_url") or part.get("source") or part
            blocks.append(
                common.attachment_at(image.get("url") or image.get("path") if isinstance(image, dict) else image)
            )
    return blocks


def words_of(blocks: list[r.Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, r.Text)).strip()


def said(session: str, role: str, content: Any, thinking: Any = None, delegated: bool = False) -> list[r.Message]:
    """Like `called` and `answered`, it gives a key that `common.numbered` has yet to make unique."""
    blocks = content_blocks(content)
    words = words_of(blocks)
    is_prompt = role == "user" and not delegated and not words.startswith(_INJECTED)
    author: r.Author = "human" if is_prompt else "assistant" if role == "assistant" else "injected"
    messages = (
        [r.Message(session, f"thought {thinking}", role, author, [r.Thinking(as_text(thinking))])] if thinking else []
    )
    return messages + ([r.Message(session, f"{role} {words}", role, author, blocks)] if blocks else [])


def called(session: str, call_id: Any, name: Any, arguments: Any) -> r.Message:
    return r.Message(session, f"call {call_id}", "assistant", "assistant", [common.tool_call("", name, arguments)])


def calls_in(session: str, calls: Any) -> list[r.Message]:
    functions = (
        (call.get("id") or call.get("call_id"), as_dict(call.get("function")) or call) for call in as_list(calls)
    )
    return [
        called(session, call_id, function.get("name"), function.get("arguments")) for call_id, function in functions
    ]


def answered(session: str, call_id: Any, content: Any, status: Any = None) -> r.Message:
    blocks = content_blocks(content)
    text = words_of(blocks)
    # The result is JSON, and the harness may add a warning after it.
    written = text.partition("\n\n[")[0]
    fields = as_dict(common.json_or_text(written))
    if strings := strings_in(fields):  # Left escaped, the first word of each line could not be found.
        text = "\n".join(strings) + text[len(written) :]
    code = fields["exit_code"] if type(fields.get("exit_code")) is int and abs(fields["exit_code"]) < 1 << 33 else None
    failed = None
    if code or fields.get("error") or fields.get("success") is False or status in ("error", "blocked"):
        failed = True
    elif code == 0 or fields.get("success") is True or status in ("ok", "completed"):
        failed = False
    refused = as_text(fields.get("error")).startswith("BLOCKED") and "user" in fields["error"].lower()
    result = r.ToolResult("", text, failed, None if refused else code, refused)
    files = [block for block in blocks if isinstance(block, r.Attachment)]
    return r.Message(session, f"result {call_id}", "tool", "tool", [result, *files], glued=True)


def placed(message: r.Message, scope: str, count: int, at: int | None, model: str | None) -> r.Message:
    """The nth result with an id answers the nth call with it."""
    kind, _, rest = message.key.partition(" ")
    identity = r.scoped(scope, f"{common.fingerprint(rest)}/{count}")
    message.key, message.at = f"{identity}/{kind}", at
    message.model = model if message.author == "assistant" else None
    message.glued = message.author in ("tool", "injected")
    if isinstance(block := message.blocks[0], r.ToolCall | r.ToolResult):
        block.key = identity
    return message


def counted(seen: dict[str, int], message: r.Message, scope: str) -> int:
    return int(common.numbered(seen, scope, message.key).partition("/")[2])


def total(session: str, place: object, model: str | None, at: int | None, lanes: list[int]) -> r.Usage:
    fresh, read, written, output, reasoning = lanes
    key = r.scoped(session, f"model {place}")
    return r.Usage(session, key, None, model, at, fresh, read, written, 0, output, reasoning or None)
