"""A shell script as the list of its simple commands, read with tree-sitter's grammar for Bash."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_LONGEST_SCRIPT = 200_000  # Characters. A longer one is data, and has no commands that we can vouch for.
_DEEPEST = 200
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}
_COMMANDS = ("command", "test_command", "declaration_command", "unset_command", "variable_assignment")
_CONDITIONAL = (
    "if_statement",
    "case_statement",
    "for_statement",
    "c_style_for_statement",
    "while_statement",
    "function_definition",
)
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_WRITES = (">", ">>", ">|", "&>", "&>>")
_WRAPPERS = ("sudo", "time", "env", "nohup", "exec")
_ASSIGNMENT = re.compile(r"\w+=")
_EXPANDS = re.compile(r"[$`*?{]")


@dataclass
class Command:
    words: list[str]  # Without quotes, and without what only wraps the program, such as `sudo`.
    operator: str  # What joins it to the command before: ";", "&&", "||" or "|".
    folder: str | None  # Where `cd` has led, from where the script began. None if that cannot be told.
    is_conditional: bool  # In an `if`, a loop or a function.
    is_substituted: bool  # In `$(...)`.
    outputs: list[tuple[str, str]] = field(default_factory=list)  # Each redirection to a file, as (">>", "log").
    here_document: str | None = None

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0]) if self.words else ""


def is_literal(word: str) -> bool:
    """Tell whether the shell would leave the word as it is."""
    return bool(word) and not _EXPANDS.search(word)


def commands_in(script: str) -> list[Command]:
    """List a script's simple commands in order. Quoted text and here-documents are never commands."""
    from tree_sitter import Parser

    if len(script) > _LONGEST_SCRIPT:
        return []
    tree = Parser(_bash()).parse(script.encode("utf-8", "replace") + b"\n")
    walk = _Walk()
    walk.visit(tree.root_node, is_conditional=False, is_substituted=False, depth=0)
    return walk.commands


@cache
def _bash() -> "Language":
    # Most passes meet no command that needs parsing, and start faster without these.
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


class _Walk:
    """Flattens the tree. The grammar nests `a && b > f | c` otherwise than the shell does, but keeps the order."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self._operator = ";"
        self._folder: str | None = ""
        self._last: Command | None = None  # The command that a redirection would apply to.

    def visit(self, node: "Node", is_conditional: bool, is_substituted: bool, depth: int) -> None:
        kind = node.type
        if kind in _OPERATORS:
            self._operator = _OPERATORS[kind]
            return
        if depth > _DEEPEST:
            return
        is_command = kind in _COMMANDS and not _is_part_of_command(node)
        if is_command:
            self._add(Command(_words(node), self._operator, self._folder, is_conditional, is_substituted))
        elif kind in ("file_redirect", "heredoc_redirect") and self._last:
            _redirect(self._last, node)
        folder = self._folder
        last = self._last
        is_conditional = is_conditional or kind in _CONDITIONAL
        is_substituted = is_substituted or kind in _SUBSTITUTIONS
        for child in node.children:
            if child.child_count or child.type in _OPERATORS:
                self.visit(child, is_conditional, is_substituted, depth + 1)
        if kind == "subshell" or kind in _SUBSTITUTIONS:
            self._folder = folder
        if is_command or kind in _SUBSTITUTIONS:
            self._last = last
            self._operator = ";"

    def _add(self, command: Command) -> None:
        self.commands.append(command)
        self._last = command
        self._operator = ";"
        if command.program in ("cd", "pushd", "popd"):
            self._folder = _folder_after(command)


def _folder_after(command: Command) -> str | None:
    match command.words:
        case [_, target] if is_literal(target) and target != "-" and not command.is_conditional:
            if target.startswith(("/", "~")):
                return target
            return None if command.folder is None else posixpath.join(command.folder, target)
    return None


def _is_part_of_command(node: "Node") -> bool:
    return node.type == "variable_assignment" and node.parent is not None and node.parent.type in _COMMANDS


def _text(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _unquoted(node: "Node") -> str:
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    text = _text(node)
    if node.type in ("string", "raw_string"):
        return text[1:-1]
    return text.replace("\\ ", " ")


def _words(node: "Node") -> list[str]:
    if node.type == "variable_assignment":
        return []
    if node.type != "command":
        return _text(node).split()
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    words = [_unquoted(part) for part in parts]
    while len(words) > 1 and (words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0])):
        del words[0]
    return words


def _redirect(command: Command, node: "Node") -> None:
    if node.type == "heredoc_redirect":
        command.here_document = "".join(_text(child) for child in node.children if child.type == "heredoc_body")
        return
    # The grammar takes the words after a redirection for further targets. They are the command's arguments.
    target, *arguments = list(_targets(node)) or [""]
    command.words += arguments
    command.outputs += [(child.type, target) for child in node.children if child.type in _WRITES]


def _targets(redirection: "Node") -> Iterator[str]:
    return map(_unquoted, redirection.children_by_field_name("destination"))
