"""The search command."""

from typing import TYPE_CHECKING, Any

import click

from ...archive.search.ranker import find
from . import hit_text
from .common import (
    command,
    field_option,
    filter_options,
    indexed_root,
    json_option,
    local_zone,
    open_archive,
    warn,
    warn_of_nothing,
    warn_of_pending,
)
from .plain_search import DEFAULT_LIMIT, MOST_HITS

if TYPE_CHECKING:
    from ...archive.search.fields import Field


@command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, MOST_HITS), default=DEFAULT_LIMIT, show_default=True)
@click.option("--exact", is_flag=True, help="Only messages that hold every word as typed, ranked one by one.")
@field_option
@click.option(
    "--semantic",
    is_flag=True,
    help="Find prompts and answers by meaning. Needs `threadkeep meaning on`.",
)
@click.option("--hybrid", is_flag=True, help="Fuse the hits by words with the hits by meaning.")
@filter_options
@json_option
def search(
    query: tuple[str, ...],
    limit: int,
    exact: bool,
    field: "Field | None",
    semantic: bool,
    hybrid: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Find messages: prompts, answers, thinking, tool input and tool output.

    Type what you remember: keywords, a question, part of an identifier, or a line of an error.
    "a phrase", prefix*, OR and NOT work, and are never loosened.
    """
    modes = [mode for mode in (semantic, hybrid, field) if mode]
    if len(modes) > 1:
        raise click.UsageError("Choose one of --semantic, --hybrid and --in.")
    if exact and (semantic or hybrid):
        raise click.UsageError("A search by meaning cannot be --exact.")
    _warn_of_misspelt_options(query)
    words = " ".join(query)
    if semantic or hybrid:
        hits = _find_by_meaning(words, hybrid, limit, filters)
    else:
        hits = _find_by_words(words, field, exact, limit, filters)
    if as_json:
        click.echo(hit_text.as_json(hits))
    elif not hits:
        warn_of_nothing(hit_text.NOTHING_FOUND, filters)
    else:
        print_hits(hits, in_full=exact or semantic or hybrid or bool(filters["session"]))


def _find_by_words(
    words: str,
    field: "Field | None",
    exact: bool,
    limit: int,
    filters: Any,
) -> list[dict[str, Any]]:
    # This is what Archive.search calls. Wrapping its hits in models would take longer than finding them.
    found = find(indexed_root(), words, limit, 0, field, filters, exact=exact)
    for note in hit_text.notes_on(found):
        warn(note)
    return found.hits


def _find_by_meaning(words: str, hybrid: bool, limit: int, filters: Any) -> list[dict[str, Any]]:
    archive = open_archive()
    hits = archive.semantic_search(words, hybrid=hybrid, limit=limit, **filters)
    warn_of_pending("Embedding", archive.unembedded())
    if hybrid:
        warn_of_pending("Indexing", archive.unindexed())
    return [dict(hit) for hit in hits]


def _warn_of_misspelt_options(words: tuple[str, ...]) -> None:
    """Warn of a word that is nearly an option. It is no error: `--force` is a fair thing to look for."""
    suspects = [word for word in words if word.startswith("--")]
    if not suspects:
        return
    from difflib import get_close_matches

    names = (name for parameter in search.params for name in parameter.opts)
    options = [name for name in names if name.startswith("--")]
    for word in suspects:
        typed, _, _ = word.partition("=")
        if typed in options:  # It came after `--`, so it was meant as a word.
            continue
        for option in get_close_matches(typed, options, n=1, cutoff=0.8):
            warn(f"{word} was searched for as a word. Did you mean the option {option}?")


def print_hits(hits: list[dict[str, Any]], in_full: bool = True) -> None:
    if hits:  # click takes the colours out where they cannot be shown.
        click.echo(hit_text.as_lines(hits, local_zone(), in_full=in_full, in_colour=True))
