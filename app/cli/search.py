"""The search command."""

from typing import TYPE_CHECKING, Any

import click

from threadkeep.archive.ids import SHORT_ID_LENGTH
from threadkeep.cli.common import (
    archive_root,
    command,
    counted,
    dim,
    filter_options,
    inert,
    json_option,
    local_time,
    one_line,
    print_json,
    warn,
)

if TYPE_CHECKING:
    from threadkeep.archive.search.finding import Field


@command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@click.option("--in", "field", type=click.Choice(["prose", "thinking", "tool"]), help="Search only this kind of text.")
@filter_options
@json_option
def search(query: tuple[str, ...], limit: int, field: "Field | None", as_json: bool, **filters: Any) -> None:
    """Find messages: prompts, answers, thinking, tool input and tool output.

    Words are ANDed within a message. "a phrase", prefix*, OR and NOT work; everything else is literal.
    """
    # This is what Archive.search calls. Wrapping its hits in models would take longer than finding them.
    from threadkeep.archive.search.finding import find

    found = find(archive_root(), " ".join(query), limit, 0, field, filters)  # type: ignore[arg-type]
    if found.unindexed:
        warn(f"Indexing is still owed for {counted(found.unindexed, 'message')}. Run `threadkeep sync` to catch up.")
    if as_json:
        print_json(found.hits)
    elif not found.hits:
        warn("No hits.")
    else:
        print_hits(found.hits)


def print_hits(hits: list[dict[str, Any]]) -> None:
    for hit in hits:
        about = [local_time(hit["occurred_at"]), hit["origin"], hit["project"], hit["author"]]
        about.append(f"message {hit['message_id'][:SHORT_ID_LENGTH]}")
        session = click.style(hit["session_id"][:SHORT_ID_LENGTH], fg="cyan")
        click.echo(f"{session}  {click.style(one_line(hit['title'] or '(untitled)', 90), bold=True)}")
        click.echo(dim(f"  {one_line(' · '.join(filter(None, about)), 140)}"))
        text, parts, at = hit["snippet"], [], 0
        for start, end in hit["highlights"]:
            parts += [inert(text[at:start]), click.style(inert(text[max(start, at) : end]), fg="yellow", bold=True)]
            at = end
        click.echo(f"  {''.join(parts)}{inert(text[at:])}\n")
