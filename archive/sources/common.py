"""Small readings that several formats share."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ...schemas.records import ROOT, Attachment, Block, Context, Item, Message, Problem, Session, Text, ToolCall, scoped
from ..ids import digest63, public
from ..times import from_seconds

Shape = TypeVar("Shape")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_MOST_MISFITS = 32
_PATH_KEYS = (
    "file_path",
    "path",
    "notebook_path",
    "filePath",
    "absolute_path",
    "target_file",
    "AbsolutePath",
    "TargetFile",
)


def tool_home(environment: Mapping[str, str], variable: str, usual: Path) -> Path:
    return Path(environment[variable]) if environment.get(variable) else usual


def fingerprint(*parts: object) -> str:
    """A key for something that has no id of its own."""
    return public(digest63("\0".join(map(str, parts)).encode()))


def numbered(seen: dict[str, int], *parts: object) -> str:
    """A key from content, and from how often `seen` has met that content."""
    digest = fingerprint(*parts)
    seen[digest] = count = seen.pop(digest, 0) + 1
    trim(seen)
    return f"{digest}/{count}"


def trim(recent: dict[str, Any], most: int = 8192) -> None:
    """Keeps a parser's state small, by forgetting the older half."""
    if len(recent) > most:
        for key in list(recent)[: most // 2]:
            del recent[key]


def from_millis(milliseconds: Any) -> int | None:
    return from_seconds(_amount(milliseconds) / 1000)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def as_name(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _amount(value: Any) -> float:
    """A positive number, also where it was saved as text. Else 0."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return 0
    return value if isinstance(value, int | float) and 0 < value < 1 << 48 else 0


def as_count(value: Any) -> int:
    return int(_amount(value))


def as_cost(value: Any) -> float | None:
    """Tools write 0 where they know no price."""
    return float(_amount(value)) or None


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def without_misfits(data: bytes, shape: type[Shape]) -> tuple[Shape, list[Problem]]:
    """For a record that failed to decode as `shape`: a field of the wrong type costs itself, and a null is absent."""
    fields, problems = msgspec.json.decode(data), list[Problem]()
    for _ in range(_MOST_MISFITS):
        try:
            return msgspec.convert(fields, shape, strict=False), problems[:1]
        except msgspec.ValidationError as error:
            steps = [name or int(index) for name, index in _PATH_STEP.findall(str(error).partition(" - at `$")[2])]
            if not steps:
                raise
            holder = fields
            for step in steps[:-1]:
                holder = holder[step]
            if holder.pop(steps[-1]) is not None:
                problems.append(Problem("bad_record", str(error)))
    return msgspec.convert(fields, shape, strict=False), problems[:1]


def json_or_text(text: Any) -> Any:
    """Arguments often come as JSON inside a string, which a model may have got wrong."""
    if isinstance(text, str) and text.lstrip().startswith("{"):
        try:
            return msgspec.json.decode(text)
        except (ValueError, RecursionError):
            pass
    return text


def command_in(arguments: Any) -> str | None:
    command = (arguments.get("command") or arguments.get("cmd")) if isinstance(arguments, dict) else None
    if isinstance(command, list):
        import shlex

        words = list(map(str, command))
        return words[2] if len(words) == 3 and words[1].lower() in ("-lc", "-c", "-command") else shlex.join(words)
    return command if isinstance(command, str) else None


def path_in(arguments: Any) -> str | None:
    if isinstance(arguments, dict):
        for key in _PATH_KEYS:
            if isinstance(path := arguments.get(key), str):
                return path
    return None


def attachment_at(url: Any) -> Attachment:
    if isinstance(url, str) and (inline := _DATA_URL.match(url)):
        return Attachment(media_type=inline[1] or None, data=url[inline.end() :])
    return Attachment(name=url if isinstance(url, str) else None)


def as_injected(blocks: list[Block]) -> list[Block]:
    """In a message that is all the harness's, the harness's words are the prose."""
    return [Text(block.text) if isinstance(block, Context) else block for block in blocks]


def has_own_words(blocks: list[Block]) -> bool:
    return any(not isinstance(block, Context) for block in blocks)


def prose(text: Any) -> list[Block]:
    return [Text(words)] if (words := as_text(text)).strip() else []


def tool_call(key: str, name: Any, arguments: Any) -> ToolCall:
    arguments = json_or_text(arguments)
    return ToolCall(key, as_text(name), arguments, command_in(arguments), path_in(arguments))


def inside(text: str, tag: str) -> list[Block] | None:
    """Where a harness wraps the prompt in an element: that as prose, and the rest as context."""
    before, opened, rest = text.partition(f"<{tag}>")
    if not opened:
        return None
    words, closed, after = rest.rpartition(f"</{tag}>")
    words, around = (words, before + after) if closed else (rest, before)
    return [*prose(words.strip()), *([Context(around.strip())] if around.strip() else [])]


def exit_code_in(text: str, pattern: str) -> int | None:
    """The last match near the end: a command's own output comes first, and may say anything."""
    return int(codes[-1]) if (codes := re.findall(pattern, text[-400:])) else None


def document(kind: str, key: str, title: str, text: str, cwd: str | None = None, at: int | None = None) -> list[Item]:
    """A plan, a memory or a project's file. It is searched and shown, but counts as no session and no message."""
    session = scoped(kind, key)
    return [
        Session(session, title, cwd, agent=kind, relation="document", exists=True),
        Message(session, scoped(session, fingerprint(text)), "document", "injected", [Text(text)], at, parent=ROOT),
    ]
