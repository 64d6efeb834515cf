"""The search command."""

from typing import TYPE_CHECKING, Any

import click

from .common import (
    command,
    dim,
    dotted,
    field_option,
    filter_options,
    indexed_root,
    inert,
    json_option,
    local_time,
    one_line,
    open_archive,
    print_json,
    short_id,
    warn,
    warn_of_nothing,
    warn_of_pending,
)

if TYPE_CHECKING:
    from ...archive.search.ranker import Field


@command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@field_option
@click.option(
    "--semantic",
    is_flag=True,
    help="Find prompts and answers by meaning. Needs the embedding_model setting.",
)
@click.option("--hybrid", is_flag=True, help="Fuse the hits by words with the hits by meaning.")
@filter_options
@json_option
def search(
    query: tuple[str, ...],
    limit: int,
    field: "Field | None",
    semantic: bool,
    hybrid: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Find messages: prompts, answers, thinking, tool input and tool output.

    Words are ANDed within a message. "a phrase", prefix*, OR and NOT work; everything else is literal.
    """
    modes = [mode for mode in (semantic, hybrid, field) if mode]
    if len(modes) > 1:
        raise click.UsageError("Choose one of --semantic, --hybrid and --in.")
    _warn_of_misspelt_options(query)
    words = " ".join(query)
    if semantic or hybrid:
        hits = _find_by_meaning(words, hybrid, limit, filters)
    else:
        hits = _find_by_words(words, field, limit, filters)
    if as_json:
        print_json(hits)
    elif not hits:
        warn_of_nothing("No hits.", filters)
    else:
        print_hits(hits)


def _find_by_words(
    words: str,
    field: "Field | None",
    limit: int,
    filters: Any,
) -> list[dict[str, Any]]:
    # This is what Archive.search calls. Wrapping its hits in models would take longer than finding them.
    from ...archive.search.ranker import find

    found = find(indexed_root(), words, limit, 0, field, filters)
    warn_of_pending("Indexing", found.unindexed)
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


def print_hits(hits: list[dict[str, Any]]) -> None:
    for hit in hits:
        about = [local_time(hit["occurred_at"]), hit["origin"], hit["project"], hit["author"]]
        if hit["note_id"]:
            about.append(f"note {short_id(hit['note_id'])}")
        else:
            about.append(f"message {short_id(hit['message_id'])}")
        session = click.style(short_id(hit["session_id"]), fg="cyan")
        title = click.style(one_line(hit["title"] or "(untitled)", 90), bold=True)
        click.echo(f"{session}  {title}")
        click.echo(dim(f"  {one_line(dotted(about), 140)}"))
        click.echo(f"  {_highlighted(hit['snippet'], hit['highlights'])}\n")


def _highlighted(text: str, highlights: list[tuple[int, int]]) -> str:
    parts = []
    position = 0
    for start, end in highlights:
        parts.append(inert(text[position:start]))
        match = text[max(start, position) : end]
        parts.append(click.style(inert(match), fg="yellow", bold=True))
        position = end
    parts.append(inert(text[position:]))
    return "".join(parts)
