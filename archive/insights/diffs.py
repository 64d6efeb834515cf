"""What an edit call does to files, read from its input. Tools differ in the names of the same few fields."""

import difflib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_OLD = ("old_string", "oldString", "old_str", "oldText", "TargetContent")
_NEW = ("new_string", "newString", "new_str", "newText", "ReplacementContent", "insert_text", "new_source")
_WHOLE = ("content", "contents", "file_text", "CodeContent")
_SEVERAL = ("edits", "ReplacementChunks")
_PATCH = ("input", "patch", "patchText", "patch_text")
_FILE_HEADING = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.M)
_OPERATIONS = {"Add": "write", "Update": "edit", "Delete": "delete"}
_CONTEXT = 3
_MOST_COMPARED = 250_000  # Pairs of lines. Matching them takes quadratic time, or worse.


class Change(NamedTuple):
    path: str
    operation: str
    lines: list[str]  # Runs of a unified diff's lines. A call does not say where it applies, so hunks have no numbers.


def changes(arguments: Any, path: str | None, command: str | None) -> Iterator[Change]:
    fields = arguments if isinstance(arguments, dict) else {"input": arguments}
    patch = _text(fields, _PATCH) or command
    if patch and "*** Begin Patch" in patch:
        yield from _patched(patch)
    elif path := path or _text(fields, ("TargetFile",)):
        parts = next((fields[name] for name in _SEVERAL if isinstance(fields.get(name), list)), [fields])
        if lines := [line for part in parts if isinstance(part, dict) for line in _replaced(part)]:
            yield Change(path, "edit", lines)
        elif (whole := _text(fields, _WHOLE)) is not None:
            yield Change(path, "write", ["@@", *_marked("+", _lines(whole))])
        elif fields.get("command") != "view":
            yield Change(path, "edit", [])


def _text(fields: dict[str, Any], names: tuple[str, ...]) -> str | None:
    for name in names:
        if name in fields and isinstance(value := fields[name], str):
            return value
    return None


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _marked(mark: str, lines: list[str]) -> list[str]:
    return [mark + f"\n{mark}".join(lines)] if lines else []


def _patched(patch: str) -> Iterator[Change]:
    parts = _FILE_HEADING.split(patch.partition("\n*** End Patch")[0])
    for verb, path, moved_to, body in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        lines = [line for line in _lines(body) if not line.startswith("*** ")]
        if moved_to:
            yield Change(path.strip(), "delete", [])
        yield Change((moved_to or path).strip(), _OPERATIONS[verb], lines)


def _replaced(fields: dict[str, Any]) -> list[str]:
    before, after = _text(fields, _OLD), _text(fields, _NEW)
    if before is None and after is None:
        return []
    old, new = _lines(before or ""), _lines(after or "")
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    middle = _compared(old[head : len(old) - tail], new[head : len(new) - tail])
    above, below = old[:head][-_CONTEXT:], old[len(old) - tail :][:_CONTEXT]
    return ["@@", *_marked(" ", above), *middle, *_marked(" ", below)]


def _shared(old: list[str], new: list[str]) -> int:
    count = 0
    for one, other in zip(old, new, strict=False):
        if one != other:
            break
        count += 1
    return count


def _compared(old: list[str], new: list[str]) -> list[str]:
    if len(old) * len(new) > _MOST_COMPARED or not any(map(str.strip, set(old).intersection(new))):
        return _marked("-", old) + _marked("+", new)
    lines = []
    for verb, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        same = verb == "equal"
        lines += _marked(" " if same else "-", old[start:end]) + ([] if same else _marked("+", new[new_start:new_end]))
    return lines
