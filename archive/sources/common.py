"""Helpers that the parsers of several formats share."""

import json
import re
import shlex
from functools import cache
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import msgspec

from ...schemas.records import (
    ROOT,
    Attachment,
    Block,
    Context,
    Fact,
    Item,
    Message,
    Problem,
    Session,
    Text,
    ToolCall,
    scoped,
)
from ..ids import digest63, identity, public
from ..times import from_seconds

Shape = TypeVar("Shape")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_DATA_URL = re.compile(r"data:(?P<media_type>[^;,]*)[^,]*;base64,")
_MISFIT = object()  # Stands for a value that cannot be made to fit its type.
_DIGESTED_LENGTH = 200  # A transcript may cut a long prompt short.
_SHELL_FLAGS = ("-lc", "-c", "-command")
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
_fields_of = cache(msgspec.structs.fields)


def fingerprint(*parts: object) -> str:
    """Make a key for something that has no id of its own."""
    return public(digest63("\0".join(map(str, parts)).encode()))


def numbered(seen: dict[str, int], *parts: object) -> str:
    """Make a key from content, and from how often `seen` has met that content."""
    digest = fingerprint(*parts)
    count = seen.pop(digest, 0) + 1  # Taken out and put back, so that `trim` counts it as recent.
    seen[digest] = count
    trim(seen)
    return f"{digest}/{count}"


def trim(recent: dict[str, Any], most: int = 8192) -> None:
    """Keep a parser's state small, by forgetting the older half."""
    if len(recent) > most:
        for key in list(recent)[: most // 2]:
            del recent[key]


def from_millis(milliseconds: Any) -> int | None:
    return from_seconds(_amount(milliseconds) / 1000)


def as_text(value: Any) -> str:
    """Return a string as it is, None as the empty string, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_name(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _amount(value: Any) -> float:
    """Read a positive number, also where it was saved as text. Anything else is 0."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return 0
    return value if isinstance(value, int | float) and 0 < value < 1 << 48 else 0


def as_count(value: Any) -> int:
    return int(_amount(value))


def as_cost(value: Any) -> float | None:
    """Read a cost. A 0 is None, because tools write it where they know no price."""
    return float(_amount(value)) or None


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def without_misfits(data: bytes, shape: type[Shape]) -> tuple[Shape, list[Problem]]:
    """Decode a record that does not fit `shape`, leaving out each value of the wrong type.

    The first such value is returned as a problem, unless it is a null, which only counts as absent.
    """
    record = msgspec.json.decode(data)
    places: list[str] = []
    fitted = _fitted(record, shape, "$", places)
    if fitted is _MISFIT:  # Nothing can be saved, so let msgspec raise with the reason.
        fitted = record
    problems = [Problem("bad_record", f"The value at `{place}` is of the wrong type.") for place in places[:1]]
    return msgspec.convert(fitted, shape, strict=False), problems


def _fits(value: Any, annotation: Any) -> bool:
    try:
        msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError:
        return False
    return True


def _fitted(value: Any, annotation: Any, place: str, places: list[str]) -> Any:
    """Return the value without its parts that do not fit, or _MISFIT. What is left out is noted in `places`."""
    if _fits(value, annotation):
        return value
    is_union = get_origin(annotation) in (Union, UnionType)
    for option in get_args(annotation) if is_union else [annotation]:
        left_out: list[str] = []
        fitted = _with_fitted_parts(value, option, place, left_out)
        if _fits(fitted, annotation):
            places += left_out
            return fitted
    if value is not None:
        places.append(place)
    return _MISFIT


def _with_fitted_parts(value: Any, annotation: Any, place: str, places: list[str]) -> Any:
    """Apply `_fitted` to each item of a list, each value of a dict, or each field of a struct."""
    if annotation is msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(value))
    if isinstance(value, list) and get_origin(annotation) is list:
        (item_type,) = get_args(annotation)
        items = (_fitted(item, item_type, f"{place}[{index}]", places) for index, item in enumerate(value))
        return [item for item in items if item is not _MISFIT]
    if not isinstance(value, dict):
        return value
    parts = dict(value)
    if get_origin(annotation) is dict:
        _, value_type = get_args(annotation)
        for key in value:  # A key may be transcript text, so the place does not name it.
            parts[key] = _fitted(value[key], value_type, f"{place}[...]", places)
    elif isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        for field in _fields_of(annotation):
            key = field.encode_name
            if key in value:
                parts[key] = _fitted(value[key], field.type, f"{place}.{key}", places)
    return {key: part for key, part in parts.items() if part is not _MISFIT}


def json_or_text(text: Any) -> Any:
    """Decode arguments that came as JSON inside a string. If the model got the JSON wrong, keep the string."""
    if isinstance(text, str) and text.lstrip().startswith("{"):
        try:
            return msgspec.json.decode(text)
        except (ValueError, RecursionError):
            pass
    return text


def command_in(arguments: Any) -> str | None:
    """Find the command line in a call's arguments. Of `bash -c SCRIPT`, that is the script."""
    if not isinstance(arguments, dict):
        return None
    command = arguments.get("command") or arguments.get("cmd")
    if not isinstance(command, list):
        return command if isinstance(command, str) else None
    words = [str(word) for word in command]
    match words:
        case [_, flag, script] if flag.lower() in _SHELL_FLAGS:
            return script
    return shlex.join(words)


def path_in(arguments: Any) -> str | None:
    """Find the file that a call's arguments name."""
    if isinstance(arguments, dict):
        for key in _PATH_KEYS:
            path = arguments.get(key)
            if isinstance(path, str):
                return path
    return None


def attachment_at(url: Any) -> Attachment:
    """Make an attachment from a URL. A `data:` URL holds the bytes themselves."""
    if not isinstance(url, str):
        return Attachment()
    inline = _DATA_URL.match(url)
    if inline:
        return Attachment(media_type=inline["media_type"] or None, data=url[inline.end() :])
    return Attachment(name=url)


def as_injected(blocks: list[Block]) -> list[Block]:
    """Turn context into prose, for a message that the harness wrote all of."""
    return [Text(block.text) if isinstance(block, Context) else block for block in blocks]


def has_own_words(blocks: list[Block]) -> bool:
    return any(not isinstance(block, Context) for block in blocks)


def prose(text: Any) -> list[Block]:
    """Make a Text block, or none if the text is blank."""
    words = as_text(text)
    return [Text(words)] if words.strip() else []


def tool_call(key: str, name: Any, arguments: Any) -> ToolCall:
    arguments = json_or_text(arguments)
    return ToolCall(key, as_text(name), arguments, command_in(arguments), path_in(arguments))


def inside(text: str, tag: str) -> list[Block] | None:
    """Split a prompt that a harness wrapped in an element: that is prose, and the rest is context.

    Returns None if the text has no such element.
    """
    before, opened, rest = text.partition(f"<{tag}>")
    if not opened:
        return None
    words, closed, after = rest.rpartition(f"</{tag}>")
    if not closed:
        words = rest
        after = ""
    blocks = prose(words.strip())
    around = (before + after).strip()
    if around:
        blocks.append(Context(around))
    return blocks


def exit_code_in(text: str, pattern: str) -> int | None:
    """Read the last match near the end, because a command's own output comes first and may say anything."""
    codes = re.findall(pattern, text[-400:])
    return int(codes[-1]) if codes else None


def words_digest(text: str) -> str:
    """Digest the start of a prompt, so that its line in a prompt history matches it in a transcript."""
    return fingerprint(" ".join(text[: 4 * _DIGESTED_LENGTH].split())[:_DIGESTED_LENGTH])


def unplaced_prompt(origin: str, key: str, text: str, cwd: str | None, at: int | None) -> Fact:
    """Note a line of a prompt history that does not name its session, so that `forget` can match it to one.

    The line stands as a session of its own, with this key. That is what `forget` marks.
    """
    return Fact("unplaced_prompt", key, {"origin": origin, "words": words_digest(text), "cwd": cwd}, key, at)


def former_blocks(origin: str, message: Message) -> Fact:
    """Keep blocks that an earlier parser gave this message and that no message has now, for their citations."""
    message_id = public(identity(origin, "message", message.key))
    data = {"origin": origin, "author": message.author, "blocks": msgspec.to_builtins(message.blocks)}
    return Fact("former_blocks", message_id, data, message.session, message.at)


def document(kind: str, key: str, title: str, text: str, cwd: str | None = None, at: int | None = None) -> list[Item]:
    """Make a plan, a memory or a project's file searchable, without counting it as a session or a message."""
    session = scoped(kind, key)
    text_key = scoped(session, fingerprint(text))
    return [
        Session(session, title, cwd, agent=kind, relation="document", exists=True, revision=at),
        Message(session, text_key, "document", "injected", [Text(text)], at, parent=ROOT, revision=at),
    ]


def markdown_document(kind: str, key: str, name: str, data: bytes, owner: str | None = None) -> list[Item]:
    """Make a `document` of a Markdown file. Its title is its first heading, or else `name`.

    With an `owner`, its key is scoped by that session, as a subagent's is, so that it is forgotten with it.
    """
    text = data.decode().replace("\r\n", "\n")
    if not text.strip():
        return []
    heading = re.search(r"(?m)^#+ +(\S.*)$", text)
    items = document(owner or kind, key, heading[1].strip() if heading else name, text)
    return [msgspec.structs.replace(item, agent=kind) if isinstance(item, Session) else item for item in items]
