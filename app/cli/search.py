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
    from ...archive.search.fields import Field


@command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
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
        print_json(hits)
    elif not hits:
        warn_of_nothing("Nothing found.", filters)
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
    from ...archive.search.ranker import find

    found = find(indexed_root(), words, limit, 0, field, filters, exact=exact)
    warn_of_pending("Indexing", found.unindexed)
    for typed, meant in found.corrections.items():
        warn(f"Searched for {meant} as well as {typed}.")
    if found.hits and all(hit["session_id"] in found.by_chance and not hit["note_id"] for hit in found.hits):
        warn("No session seems to be about this. These messages have the words, but far apart.")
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
    """Print each session once, with its hits. Unless `in_full`, those after its best few are only counted."""
    from ...archive.search.forgiving import HITS_PER_SESSION

    by_session: dict[str, list[dict[str, Any]]] = {}
    for hit in hits:
        by_session.setdefault(hit["session_id"], []).append(hit)
    for session_id, group in by_session.items():
        first = group[0]
        session = click.style(short_id(session_id), fg="cyan")
        title = click.style(one_line(first["title"] or "(untitled)", 90), bold=True)
        click.echo(f"{session}  {title}  {dim(one_line(dotted([first['origin'], first['project']]), 60))}")
        shown = group if in_full or len(by_session) == 1 else group[:HITS_PER_SESSION]
        for hit in shown:
            click.echo(f"  {_about(hit)}\n    {_highlighted(hit['snippet'], hit['highlights'])}")
        if len(shown) < len(group):
            click.echo(dim(f"  … and more: add --session {short_id(session_id)}"))
        click.echo()


def _about(hit: dict[str, Any]) -> str:
    place = f"note {short_id(hit['note_id'])}" if hit["note_id"] else f"message {short_id(hit['message_id'])}"
    about = dim(dotted([local_time(hit["occurred_at"]), hit["author"], place]))
    if hit["outcome"]:
        about += " " + click.style(hit["outcome"], fg="red" if hit["outcome"] == "failed" else "green")
    return about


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
