"""The files that a shell command plainly writes: by a redirection, `tee`, `sed -i` or `perl -i`."""

import re
from collections.abc import Iterator

from .diffs import Change, whole_file
from .shell import Command, commands_in, is_literal

_IN_PLACE = re.compile(r"-[nErsplaw0]*i|--in-place")
_GIVES_SCRIPT = re.compile(r"-[nErsplaw0]*[ef]|--expression|--file")
_NO_FILE = re.compile(r"/dev/|/proc/|(?i:nul)$|[&=]")
_SCRATCH = re.compile(r"^(?:/private)?/tmp/|\.(?:log|out|err)$")


def changes(script: str) -> Iterator[Change]:
    """Yield the changes that a script makes whenever it succeeds, to files that it names in full."""
    for command in commands_in(script):
        if command.is_conditional or command.operator == "||":
            continue
        for change in _changes_of(command):
            is_placed = command.folder is not None or change.path.startswith(("/", "~"))
            if _is_log(command, change.path):
                continue
            if is_placed and is_literal(change.path) and not _NO_FILE.match(change.path):
                yield change._replace(folder=command.folder or "")


def _is_log(command: Command, path: str) -> bool:
    """Tell whether the file only catches a program's output, to be read later. That is no edit of anyone's work."""
    return command.program not in ("cat", "echo", "printf", "sed", "perl") and bool(_SCRATCH.search(path))


def _changes_of(command: Command) -> Iterator[Change]:
    for operator, path in command.outputs:
        if operator.endswith(">>"):
            yield Change(path, "edit", [])
        elif command.words == ["cat"] and command.here_document is not None:
            yield whole_file(path, command.here_document)
        else:
            yield Change(path, "write", [])
    arguments = command.words[1:]
    if command.program == "tee":
        operation = "edit" if {"-a", "--append"}.intersection(arguments) else "write"
        yield from (Change(path, operation, []) for path in arguments if not path.startswith("-"))
    elif command.program in ("sed", "gsed", "perl") and any(map(_IN_PLACE.match, arguments)):
        yield from (Change(path, "edit", []) for path in _edited_in_place(arguments))


def _edited_in_place(arguments: list[str]) -> list[str]:
    """Pick the files from the arguments of sed or perl. Unless an option gives the script, it comes first."""
    plain = []
    has_script = False
    previous = ""
    for word in arguments:
        is_backup_suffix = previous == "-i" and (not word or word.startswith("."))  # As on macOS.
        if _GIVES_SCRIPT.fullmatch(previous) or word.startswith(("--expression=", "--file=")):
            has_script = True
        elif not word.startswith("-") and not is_backup_suffix:
            plain.append(word)
        previous = word
    return plain if has_script else plain[1:]
