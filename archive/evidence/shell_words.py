"""The programs that a shell script runs, and their arguments."""

from collections.abc import Iterator

from ..insights.shell import commands_in

# Before the action, only these options take a value. After it, all but the switches do, so no value is read as an id.
_TAKE_A_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--db", "--actor"}
_SWITCHES = {"--json", "--force", "-f", "--quiet", "-q", "--no-daemon", "--allow-stale", "--claim", "--suggest-next"}


def simple_commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each simple command of a shell script. Quoted text and here-documents are never commands."""
    return (command.words for command in commands_in(script) if command.words)


def split_options(words: list[str]) -> tuple[list[str], dict[str, str]]:
    """Split the arguments of git or bd into plain words, and options with their values."""
    plain: list[str] = []
    options = {}
    rest = iter(words)
    for word in rest:
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            takes_value = name not in _SWITCHES if plain else name in _TAKE_A_VALUE
            takes_next = takes_value and not equals
            options[name] = next(rest, "") if takes_next else value.strip("'\"")
        else:
            plain.append(word)
    return plain, options
