"""A tool call's arguments as HTML: edits as diffs, commands and files as code, and the rest by name."""

import json
import re
import time
from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

from ..insights.diffs import count_search_blocks, marked_replacements
from ..sources.common import command_in
from ..texts import inert
from .highlighting import code, diff, new_deadline, patch, plain

TODO_FIELDS = ("todos", "plan")
_LONGEST_SHORT_ARGUMENT = 160
_COMMAND_FIELDS = ("command", "cmd")
_FILE_FIELDS = ("content", "contents", "file_text", "CodeContent", "code")
_EDIT_LISTS = ("edits", "replacements", "ReplacementChunks")
_EDIT_FIELDS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_text", "new_text"),
    ("old_str", "new_str"),
    ("oldStr", "newStr"),
    ("TargetContent", "ReplacementContent"),
)
_PATCH_START = "*** Begin Patch"
_PATCH_IN_SCRIPT = re.compile(r"(\*\*\* Begin Patch\r?\n.*?(?:\n\*\*\* End Patch|\Z))", re.DOTALL)
# The tools whose whole input is a program.
_TOOL_LANGUAGES = {"python": "python", "python_user_visible": "python", "exec": "javascript", "js_repl": "javascript"}
_TICKS = {"completed": "☑", "in_progress": "▶"}


class Todo(NamedTuple):
    text: str
    status: str


def todos_in(argument: Any) -> list[Todo]:
    """Read an argument that is an agent's list of things to do. Any other gives nothing."""
    todos = []
    for item in argument if isinstance(argument, list) else ():
        match item:
            case {"status": str(status), "content": str(text)} | {"status": str(status), "step": str(text)}:
                todos.append(Todo(text, status))
            case _:
                return []
    return todos


def _checklist(todos: list[Todo]) -> str:
    return "\n".join(f"{_TICKS.get(todo.status, '☐')} {todo.text}" for todo in todos)


def tool_input(value: Any, path: str | None = None, tool: str | None = None) -> str:
    """Show a call's arguments. `path` is the file that it works on."""
    if isinstance(value, dict):
        return "".join(_arguments(value, path))
    return "" if value is None else _value(value, _TOOL_LANGUAGES.get(tool or ""))


def _arguments(arguments: dict[str, Any], path: str | None) -> Iterator[str]:
    deadline = new_deadline()
    rest = dict(arguments)
    edits = _take_edits(rest)
    for name, argument in rest.items():
        if name in _COMMAND_FIELDS and isinstance(argument, list):
            argument = _command_line(argument)
        if name in TODO_FIELDS:
            argument = _checklist(todos_in(argument)) or argument
        label = f'<span class="name">{escape(inert(str(name)))}</span>'
        language = _language_of(name, path)
        text = argument if isinstance(argument, str) else json.dumps(argument, ensure_ascii=False)
        if name in _COMMAND_FIELDS and _PATCH_START in text:
            yield _value(argument, language)
        elif language or len(text) > _LONGEST_SHORT_ARGUMENT or "\n" in text:
            shown = _value(argument, language) if time.thread_time() < deadline else plain(text)
            yield f'<div class="argument">{label}{shown}</div>'
        else:
            yield f'<div class="argument short">{label}<code>{escape(inert(text))}</code></div>'
    for edit in edits:
        old_field, new_field = _edit_fields(edit)
        yield diff(edit[old_field], edit[new_field], compare=time.thread_time() < deadline)


def _command_line(words: list[Any]) -> str:
    """Write a command that came as a list of words the way that it would be typed."""
    match words:
        case [str(program), str(text)] if text.startswith(_PATCH_START):
            return f"{program}\n{text}"  # Quoting would alter the patch.
    return command_in({"command": words}) or ""


def _language_of(argument: str, path: str | None) -> str | None:
    if argument in _COMMAND_FIELDS:
        return "bash"
    return path if argument in _FILE_FIELDS else None


def _take_edits(arguments: dict[str, Any]) -> list[Any]:
    """Remove the edits from a call's arguments, and return them."""
    edits = []
    for name in _EDIT_LISTS:
        listed = arguments.get(name)
        if isinstance(listed, list) and all(map(_edit_fields, listed)):
            edits += arguments.pop(name)
    edits += _take_marked_edits(arguments)
    names = _edit_fields(arguments)
    if names:
        edits.append({name: arguments.pop(name) for name in names})
    return edits


def _take_marked_edits(arguments: dict[str, Any]) -> list[dict[str, str]]:
    """Remove a `diff` of SEARCH and REPLACE blocks, and return its edits. One with a broken block stays as written."""
    text = arguments.get("diff")
    if not isinstance(text, str):
        return []
    edits = [{"old_text": old, "new_text": new} for old, new in marked_replacements(text)]
    if not edits or len(edits) != count_search_blocks(text):
        return []
    del arguments["diff"]
    return edits


def _edit_fields(value: Any) -> tuple[str, ...]:
    """Return the names of the old and the new text, if this is an edit."""
    if isinstance(value, dict):
        for pair in _EDIT_FIELDS:
            if all(isinstance(value.get(name), str) for name in pair):
                return pair
    return ()


def _value(value: Any, language: str | None) -> str:
    if not isinstance(value, str):
        return code(json.dumps(value, indent=2, ensure_ascii=False), "json")
    if value.startswith((_PATCH_START, "diff --git ")):
        return patch(value)
    if language == "bash" and _PATCH_START in value:
        return "".join(_script_with_patches(value))
    return code(value, language)


def _script_with_patches(script: str) -> Iterator[str]:
    """Show each patch in a shell script as a diff, between the lines around it."""
    for piece in _PATCH_IN_SCRIPT.split(script):
        if piece.startswith(_PATCH_START):
            yield patch(piece)
        elif piece.strip():
            yield plain(piece.strip("\r\n"))
