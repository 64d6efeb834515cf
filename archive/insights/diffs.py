"""What an edit call does to files, read from its input. Tools differ in the names of the same few fields."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_OLD_TEXT = ("old_string", "oldString", "old_str", "oldStr", "oldText", "old_text", "TargetContent", "old", "before")
_NEW_TEXT = (
    "new_string",
    "newString",
    "new_str",
    "newStr",
    "newText",
    "new_text",
    "ReplacementContent",
    "new",
    "after",
    "insert_text",
    "new_source",
)
_WHOLE_FILE = ("content", "contents", "file_text", "CodeContent")
_PATH = ("TargetFile", "target_notebook", "filePath", "filepath", "file_path", "path")
_REPLACEMENTS = ("edits", "edit", "replacements", "ReplacementChunks")
_PATCH = ("input", "patch", "patchText", "patch_text")
_DELETING_TOOLS = ("delete", "delete_file")
_INSERTING_TOOLS = ("insert_content", "fs_append")
_READING_COMMANDS = ("view", "undo_edit")

_PATCH_START = "*** Begin Patch"
_PATCH_END = "\n*** End Patch"
# The shell text before a patch, where that text applies it.
_PATCH_COMMAND = re.compile(r"""(?:^|[;&|(\n]) *apply_?patch[ \t]*(?:<<.*\n|\$?['"]|"\$\(cat <<.*\n)\s*\Z""")
_CHANGE_OF_FOLDER = re.compile(r"""(?:^|[;&(\n]) *cd +(?P<quote>['"]?)(?P<folder>[^;&\n]+?)(?P=quote) *(?:&&|;|\n)""")
_LONGEST_PREAMBLE = 2000
_FILE_HEADING = re.compile(
    r"^\*\*\* (?P<verb>Add|Update|Delete) File: (?P<path>.+)\n?(?:\*\*\* Move to: (?P<moved_to>.+)\n?)?", re.M
)
_OPERATIONS = {"Add": "write", "Update": "edit", "Delete": "delete"}
# A replacement as Aider, Cline and Roo write one. Roo adds lines that say where it applies.
_SEARCH_START = re.compile(r"^[<-]{3,} SEARCH>? *\n(?::(?:start|end)_line:.*\n)*(?:-------\n)?", re.M)
_SEARCH_END = re.compile(r"^={3,} *\n", re.M)
_REPLACE_END = re.compile(r"^[>+]{3,} REPLACE", re.M)
_CONTEXT_LINES = 3
_MOST_COMPARED = 25_000_000  # Pairs of lines. Matching takes a bit of memory for each.


class Change(NamedTuple):
    path: str
    operation: str
    # Runs of a unified diff's lines. A call does not say where it applies, so hunks have no numbers.
    lines: list[str]
    folder: str = ""  # Where a shell command moved to before it made the change.


def changes(arguments: Any, path: str | None, command: str | None, tool: str = "") -> Iterator[Change]:
    """Yield the change that a call makes to each file."""
    fields = arguments if isinstance(arguments, dict) else {"input": arguments}
    patch = _patch_in(fields)
    if command and _PATCH_START in command and not patch:
        yield from _shell_changes(command)
    elif patch:
        yield from _patch_changes(patch)
    else:
        yield from _field_changes(fields, path or _first_text(fields, _PATH), tool)


def whole_file(path: str, content: str) -> Change:
    added = ["+" + content.removesuffix("\n").replace("\n", "\n+")] if content else []
    return Change(path, "write", ["@@", *added])


def _patch_in(fields: dict[str, Any]) -> str | None:
    """The patch that is one of the call's arguments, as against a part of a shell command."""
    match fields.get("command") or fields.get("cmd"):
        case ["apply_patch" | "applypatch", str(patch)]:
            return patch
        case str(patch) if patch.startswith(_PATCH_START):
            return patch
    text = _first_text(fields, _PATCH)
    return text if text and _PATCH_START in text else None


def _shell_changes(command: str) -> Iterator[Change]:
    """Yield the changes of each patch that a command applies. One that it only prints or saves is no edit."""
    folder = ""
    for section in command.split(_PATCH_END):
        preamble, start, patch = section.partition(_PATCH_START)
        preamble = preamble[-_LONGEST_PREAMBLE:]
        applied = _PATCH_COMMAND.search(preamble)
        if not start or not applied or "<<" in preamble[: applied.start()]:
            return
        for move in _CHANGE_OF_FOLDER.finditer(preamble):
            folder = posixpath.join(folder, move["folder"])
        for change in _patch_changes(patch):
            yield change._replace(folder=folder)


def _field_changes(fields: dict[str, Any], path: str | None, tool: str) -> Iterator[Change]:
    has_replacements = False
    for part in _replacements(fields):
        part_path = path or _first_text(part, _PATH)
        lines = _replacement_diff(part)
        if part_path and lines:
            has_replacements = True
            yield Change(part_path, "edit", lines)
    if has_replacements or not path or fields.get("command") in _READING_COMMANDS:
        return
    content = _first_text(fields, _WHOLE_FILE)
    if tool.lower() in _DELETING_TOOLS:
        yield Change(path, "delete", [])
    elif content is not None and (tool in _INSERTING_TOOLS or fields.get("command") == "insert"):
        yield Change(path, "edit", _hunk([], _split_lines(content)))
    elif content is not None:
        yield whole_file(path, content)
    else:
        yield Change(path, "edit", [])


def _first_text(fields: dict[str, Any], names: tuple[str, ...]) -> str | None:
    for name in names:
        value = fields.get(name)
        if isinstance(value, str):
            return value
    return None


def _replacements(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The call's list of replacements. A call that has none is itself the only one."""
    for name in _REPLACEMENTS:
        if isinstance(fields.get(name), dict):
            return [fields[name]]
        if isinstance(fields.get(name), list):
            return [part for part in fields[name] if isinstance(part, dict)]
    return [fields]


def _split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _prefixed(mark: str, lines: list[str]) -> list[str]:
    """The lines as one run, each after the mark. One join is much faster than a string for each."""
    return [mark + f"\n{mark}".join(lines)] if lines else []


def _patch_changes(patch: str) -> Iterator[Change]:
    patch = patch.partition(_PATCH_END)[0]
    headings = list(_FILE_HEADING.finditer(patch))
    ends = [heading.start() for heading in headings[1:]] + [len(patch)]
    for heading, end in zip(headings, ends, strict=False):
        body = _split_lines(patch[heading.end() : end])
        lines = [line for line in body if not line.startswith("*** ")]
        path = heading["path"].strip()
        if heading["moved_to"]:
            yield Change(path, "delete", [])
            path = heading["moved_to"].strip()
        yield Change(path, _OPERATIONS[heading["verb"]], lines)


def _replacement_diff(fields: dict[str, Any]) -> list[str]:
    old_text = _first_text(fields, _OLD_TEXT)
    new_text = _first_text(fields, _NEW_TEXT)
    if old_text is None and new_text is None:
        return _marked_replacements_diff(_first_text(fields, ("diff",)) or "")
    return _hunk(_split_lines(old_text or ""), _split_lines(new_text or ""))


def _marked_replacements_diff(text: str) -> list[str]:
    lines = []
    for old_text, new_text in marked_replacements(text):
        lines += _hunk(_split_lines(old_text), _split_lines(new_text))
    return lines


def marked_replacements(text: str) -> Iterator[tuple[str, str]]:
    """Yield each SEARCH block in the text, with its REPLACE block."""
    for block in _SEARCH_START.split(text)[1:]:
        replacement, *closed = _REPLACE_END.split(block, maxsplit=1)
        old_text, *new_text = _SEARCH_END.split(replacement, maxsplit=1)
        if closed and new_text:
            yield old_text, new_text[0]


def count_search_blocks(text: str) -> int:
    return len(_SEARCH_START.findall(text))


def _hunk(old: list[str], new: list[str]) -> list[str]:
    """Diff two texts, keeping a few of the lines that they share at each end."""
    start = _common_prefix_length(old, new)
    shared_at_end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
    old_end = len(old) - shared_at_end
    new_end = len(new) - shared_at_end
    above = old[:start][-_CONTEXT_LINES:]
    below = old[old_end:][:_CONTEXT_LINES]
    middle = _compare(old[start:old_end], new[start:new_end])
    return ["@@", *_prefixed(" ", above), *middle, *_prefixed(" ", below)]


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    count = 0
    for old_line, new_line in zip(old, new, strict=False):
        if old_line != new_line:
            break
        count += 1
    return count


def _compare(old: list[str], new: list[str]) -> list[str]:
    is_too_large = len(old) * len(new) > _MOST_COMPARED
    if is_too_large or not any(line.strip() for line in set(old).intersection(new)):
        return _prefixed("-", old) + _prefixed("+", new)
    from rapidfuzz.distance import LCSseq  # Most edits need no matching, and a small sync is mostly imports.

    # It would take two lines with one hash for the same.
    numbers = {line: number for number, line in enumerate([*old, *new])}
    lines = []
    old_end = 0
    new_end = 0
    for same in LCSseq.editops([numbers[line] for line in old], [numbers[line] for line in new]).as_matching_blocks():
        lines += _prefixed("-", old[old_end : same.a])
        lines += _prefixed("+", new[new_end : same.b])
        old_end = same.a + same.size
        new_end = same.b + same.size
        lines += _prefixed(" ", old[same.a : old_end])
    return lines
