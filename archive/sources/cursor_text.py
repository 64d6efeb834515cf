"""Cursor's older transcripts, which are plain text. They are read into the parts that its newer ones have."""

import re
from collections.abc import Iterator
from typing import Any

Part = dict[str, Any]

_ROLE = r"(?m)(?:\A|(?<=\n\n))(user|assistant):[ \t]*\n"
_MARK = r"(?m)^\[(Thinking|Tool call|Tool result)\] ?"
# Values are not quoted, so after one that is free text, only these names start another argument.
_MAY_FOLLOW = {
    "command": (
        "description",
        "working_directory",
        "block_until_ms",
        "is_background",
        "required_permissions",
        "timeout",
    ),
    "contents": ("path",),
    "old_string": ("new_string", "path"),
    "new_string": ("old_string", "path", "replace_all"),
}
# Nothing marks where a thought ends. Its own paragraphs have blank lines between them, and the reply follows with none.
_END_OF_THOUGHT = r"(?<=[^\n:])\n(?![\s`*-]|\d+\. )"


def messages(text: str) -> Iterator[tuple[str, list[Part]]]:
    """Yield each message's role and parts."""
    pieces = re.split(_ROLE, text.replace("\r\n", "\n").lstrip())
    prompt = ""
    for role, body in zip(pieces[1::2], pieces[2::2], strict=True):
        if prompt or role == "user":
            prompt += f"{role}:\n{body}" if prompt else body
            # A prompt may quote a transcript.
            if prompt.rfind("<user_query>") > prompt.rfind("</user_query>"):
                continue
            yield "user", [{"type": "text", "text": prompt.strip()}]
            prompt = ""
        else:
            yield role, list(_reply_parts(body))
    if prompt:
        yield "user", [{"type": "text", "text": prompt.strip()}]


def _reply_parts(body: str) -> Iterator[Part]:
    first, *marked = re.split(_MARK, body)
    thought = re.match(r"(?s)\s*<think>(.*?)</think>", first)
    if thought:
        yield {"type": "thinking", "thinking": thought[1].strip()}
        first = first[thought.end() :]
    yield from _text(first)
    for mark, text in zip(marked[::2], marked[1::2], strict=True):
        name, _, rest = text.partition("\n")
        if mark == "Tool call":
            yield {"type": "tool_use", "name": name.strip(), "input": _arguments(rest)}
        elif mark == "Tool result":  # As a rule it has only the tool's name.
            if rest.strip():
                yield {"type": "output", "text": rest.strip()}
        else:
            thinking, *reply = re.split(_END_OF_THOUGHT, text.strip(), maxsplit=1)
            yield {"type": "thinking", "thinking": thinking}
            yield from _text("".join(reply))


def _text(text: str) -> list[Part]:
    return [{"type": "text", "text": text.strip()}] if text.strip() else []


def _arguments(text: str) -> dict[str, str]:
    lines: dict[str, list[str]] = {}
    name = "input"
    for line in text.rstrip("\n").splitlines():
        found = re.match(r"  ([\w-]+):(?: |$)", line)
        if found and found[1] not in lines and found[1] in _MAY_FOLLOW.get(name, (found[1],)):
            name = found[1]
            line = line[found.end() :]
        lines.setdefault(name, []).append(line)
    return {name: "\n".join(value) for name, value in lines.items()}
