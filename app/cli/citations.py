"""The cite command."""

from typing import TYPE_CHECKING

import click

from .common import command, dim, inert, json_option, local_time, open_archive, print_items, print_json, print_outcome
from .wording import dotted, short_id

if TYPE_CHECKING:
    from ...schemas.annotations import Citation


@command()
@click.argument("target", metavar="MESSAGE|CITATION")
@click.option(
    "--block",
    type=click.IntRange(0),
    help="Print only the citation of this block. The first is 0.",
)
@json_option
def cite(target: str, block: int | None, as_json: bool) -> None:
    """Give a lasting citation for each block of a message, or print the block that a citation
    names.
    """
    archive = open_archive()
    if ":" in target:
        if block is not None:
            raise click.UsageError("A citation already names its block.")
        cited = archive.resolve_citation(target)
        if as_json:
            print_json(cited)
        else:
            _print_cited_block(cited)
    elif block is not None:
        cited = archive.cite(target, block)
        print_outcome(cited, as_json, cited.citation)
    else:
        print_items(
            archive.citations(target),
            as_json,
            {
                "block": lambda cited: cited.block,
                "citation": lambda cited: cited.citation,
                "kind": lambda cited: cited.kind,
                "text": lambda cited: cited.text,
            },
            widest=60,
        )


def _print_cited_block(cited: "Citation") -> None:
    about = [
        f"session {short_id(cited.session_id)}",
        f"message {short_id(cited.message_id)}",
        local_time(cited.occurred_at),
        cited.author,
        cited.kind,
    ]
    if cited.superseded:
        about.append("since changed")
    click.echo(dim(dotted(about)))
    click.echo(inert(cited.text))
