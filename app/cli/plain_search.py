"""A search with no filter, answered without click, whose loading would take a fifth of its time.

Whatever this does not plainly understand goes to the `search` command, which gives the same output.
"""

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from ...archive.admin.upgrade import open_root, with_index
from ...archive.search.ranker import find
from ...archive.texts import inert
from ...archive.zones import chosen_zone
from . import hit_text

DEFAULT_LIMIT = 20
MOST_HITS = 1_000_000


class _Request(NamedTuple):
    words: str
    archive: str | None
    limit: int
    as_json: bool


def answer(arguments: list[str]) -> bool:
    """Run the search and print its hits. Returns False, having done nothing, if it is not a plain one."""
    request = _read(arguments)
    # Windows needs click to show colours.
    if request is None or sys.platform == "win32" or os.environ.get("THREADKEEP_VERBOSE"):
        return False
    if sys.stdout is None or sys.stderr is None:  # As after `>&-`.
        return False
    try:
        _search(request)
    except KeyboardInterrupt:
        sys.exit("\nAborted!")
    except BrokenPipeError:  # As after `| head`. Closing it here keeps Python from complaining at its exit.
        with suppress(BrokenPipeError):
            sys.stdout.close()
        sys.exit(1)
    return True


def _read(arguments: list[str]) -> _Request | None:
    options = {"--archive": "", "--limit": str(DEFAULT_LIMIT)}
    words: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--archive" or (words and argument == "--limit"):
            options[argument] = next(remaining, "-")
        elif argument != "--json" or not words:
            words.append(argument)
    if words[:1] != ["search"] or len(words) < 2 or any(word.startswith("-") for word in [*words, *options.values()]):
        return None
    limit = options["--limit"]
    if not limit.isdecimal() or len(limit) > len(str(MOST_HITS)) or not 0 < int(limit) <= MOST_HITS:
        return None
    return _Request(" ".join(words[1:]), options["--archive"], int(limit), "--json" in arguments)


def _search(request: _Request) -> None:
    root = with_index(open_root(request.archive))
    found = find(root, request.words, request.limit, 0, None, {})
    for note in hit_text.notes_on(found):
        print(inert(note), file=sys.stderr)
    if request.as_json:
        print(hit_text.as_json(found.hits), flush=True)
    elif found.hits:
        text = hit_text.as_lines(found.hits, chosen_zone(root), in_full=False, in_colour=sys.stdout.isatty())
        print(text, flush=True)
    else:
        print(hit_text.NOTHING_FOUND, file=sys.stderr)
