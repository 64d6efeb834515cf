"""The handoff command."""

import click

from .common import command, json_option, open_archive, print_json


@command()
@click.argument("session")
@click.option(
    "--tokens",
    type=click.IntRange(1, 10_000_000),
    default=2000,
    show_default=True,
    help="The most that the brief may take. A token is four bytes.",
)
@click.option("--no-mask", is_flag=True, help="Leave keys, tokens and passwords in.")
@json_option
def handoff(session: str, tokens: int, no_mask: bool, as_json: bool) -> None:
    """Print a brief from which another agent can go on with a session's work.

    It quotes the goal, your instructions, what was decided, files changed, commits, what still
    fails, and the last exchange. Secrets are masked.
    """
    brief = open_archive().handoff(session, tokens=tokens, mask=not no_mask)
    if as_json:
        print_json(brief)
    else:
        click.echo(brief.text, nl=False)
