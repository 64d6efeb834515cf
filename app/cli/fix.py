"""The fix command."""

import sys
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from .common import (
    command,
    counted,
    dim,
    filter_options,
    inert,
    json_option,
    local_time,
    open_archive,
    print_json,
    warn_of_nothing,
    warn_of_pending,
)
from .wording import dotted, one_line, short_id

if TYPE_CHECKING:
    from ...schemas.memory import Fix

_WIDTH = 200
_OUTCOMES = {
    "fixed": "Fixed",
    "passed": "Passed on another try",
    "unknown": "Not seen to pass",
}


@command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", metavar="ERROR", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=5, show_default=True)
@filter_options
@json_option
def fix(words: tuple[str, ...], limit: int, as_json: bool, **filters: Any) -> None:
    """Find where an error was met before, and what was done until the command passed.

    Paths, numbers, hashes and quoting need not be the same. With - as ERROR, it is read from
    standard input.
    """
    error = " ".join(words)
    if error == "-":
        error = sys.stdin.buffer.read().decode("utf-8", "replace")
    archive = open_archive()
    fixes = archive.fix(error, limit=limit, **filters)
    warn_of_pending("Indexing", archive.unindexed())
    if as_json:
        print_json(fixes)
    elif fixes:
        click.echo("\n\n".join(map(_as_text, fixes)))
    else:
        warn_of_nothing("The archive has not met this error.", filters)


def _as_text(found: "Fix") -> str:
    about = [short_id(found.session_id), local_time(found.occurred_at), found.project, found.title]
    lines = [f"{click.style(_OUTCOMES[found.outcome], bold=True)} · {one_line(dotted(about), 120)}"]
    if found.command:
        lines.append(_line("ran", found.command))
    lines.append(_line("error" if found.command else "pasted", found.error, found.message_id))
    for step in found.steps:
        lines.append(_line("edited" if step.kind == "edit" else "ran", step.text, step.message_id))
        if step.diff:
            lines.append(dim(indent(inert(step.diff), " " * 12)))
    if found.steps_left_out:
        lines.append(_line("and", counted(found.steps_left_out, "more step")))
    if found.passed_message_id:
        lines.append(_line("passed", found.command or "", found.passed_message_id))
    return "\n".join(lines)


def _line(label: str, text: str, message_id: str | None = None) -> str:
    line = f"  {label:<8}{one_line(text, _WIDTH)}"
    return f"{line}  {dim(short_id(message_id))}" if message_id else line
