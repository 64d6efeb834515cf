"""The search command."""

from typing import TYPE_CHECKING, Any

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import (
    command,
    dim,
    filter_options,
    indexed_root,
    inert,
    json_option,
    local_time,
    one_line,
    open_archive,
    print_json,
    warn,
    warn_of_debt,
    warn_of_nothing,
)

if TYPE_CHECKING:
    from ...archive.search.ranker import Field


@command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@click.option("--in", "field", type=click.Choice(["prose", "thinking", "tool"]), help="Search only this kind of text.")
@click.option(
    "--semantic", is_flag=True, help="Find prompts and answers by meaning. Needs the embedding_model setting."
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
    if semantic + hybrid + bool(field) > 1:
        raise click.UsageError("Choose one of --semantic, --hybrid and --in.")
    _warn_of_misspelt_options(query)
    if semantic or hybrid:
        archive = open_archive()
        hits = [dict(hit) for hit in archive.semantic_search(" ".join(query), hybrid=hybrid, limit=limit, **filters)]
        warn_of_debt("Embedding", archive.unembedded())
        warn_of_debt("Indexing", archive.unindexed() if hybrid else 0)
    else:
        # This is what Archive.search calls. Wrapping its hits in models would take longer than finding them.
        from ...archive.search.ranker import find

        hits, unindexed = find(indexed_root(), " ".join(query), limit, 0, field, filters)  # type: ignore[arg-type]
        warn_of_debt("Indexing", unindexed)
    if as_json:
        print_json(hits)
    elif not hits:
        warn_of_nothing("No hits.", filters)
    else:
        print_hits(hits)


def _warn_of_misspelt_options(words: tuple[str, ...]) -> None:
    """`--force` is a fair thing to search for, so an unknown option is no error here."""
    for word in words:
        if word.startswith("--"):
            from difflib import get_close_matches

            options = [name for parameter in search.params for name in parameter.opts if name.startswith("--")]
            for option in get_close_matches(word.partition("=")[0], options, 1, 0.8):
                warn(f"{word} was searched for as a word. Did you mean the option {option}?")


def print_hits(hits: list[dict[str, Any]]) -> None:
    for hit in hits:
        about = [local_time(hit["occurred_at"]), hit["origin"], hit["project"], hit["author"]]
        kind = "note" if hit["note_id"] else "message"
        about.append(f"{kind} {hit[f'{kind}_id'][:SHORT_ID_LENGTH]}")
        session = click.style(hit["session_id"][:SHORT_ID_LENGTH], fg="cyan")
        click.echo(f"{session}  {click.style(one_line(hit['title'] or '(untitled)', 90), bold=True)}")
        click.echo(dim(f"  {one_line(' · '.join(filter(None, about)), 140)}"))
        text, parts, at = hit["snippet"], [], 0
        for start, end in hit["highlights"]:
            parts += [inert(text[at:start]), click.style(inert(text[max(start, at) : end]), fg="yellow", bold=True)]
            at = end
        click.echo(f"  {''.join(parts)}{inert(text[at:])}\n")
