"""Options and output that the commands share."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ...archive.admin.upgrade import open_root, with_index
from ...archive.texts import counted as counted
from ...archive.texts import inert as inert
from ...archive.zones import chosen_zone
from .wording import harmless_json, one_line, pending_note, time_in

if TYPE_CHECKING:
    from ..api import Archive

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


# Options


def _remember_archive(context: click.Context, _: click.Parameter, folder: str | None) -> None:
    if folder:
        context.meta["threadkeep.archive"] = folder


def _start_logging(_context: click.Context, _: click.Parameter, is_verbose: bool) -> None:
    if is_verbose or os.environ.get("THREADKEEP_VERBOSE") == "1":
        from .verbose import show_log

        show_log()


archive_option = click.option(
    "--archive",
    metavar="DIR",
    expose_value=False,
    callback=_remember_archive,
    help="The archive folder. By default THREADKEEP_ARCHIVE, else your user data folder.",
)
verbose_option = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_start_logging,
    help="Log each step to standard error.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
field_option = click.option(
    "--in",
    "field",
    type=click.Choice(["prose", "thinking", "tool"]),
    help="Search only this kind of text.",
)
_FILTER_OPTIONS = (
    click.option("--origin", help="Such as claude-code, codex or chatgpt."),
    click.option("--project", help="The name of a working folder or a repository."),
    click.option(
        "--since",
        metavar="WHEN",
        help="A date, a time, today, yesterday, or an age such as 7d.",
    ),
    click.option("--until", metavar="WHEN", help="The day named is included."),
    click.option(
        "--author",
        type=click.Choice(["human", "assistant", "tool", "injected", "note"]),
        help="Who really wrote the message.",
    ),
    click.option("--model", help="Part of a model's name."),
    click.option("--tool", help="A tool's name, such as Bash."),
    click.option("--session", metavar="SESSION", help="Keep to the work of one session."),
    click.option("--tag", help="One of your tags."),
    click.option("--starred", is_flag=True, default=None, help="Only the sessions that you starred."),
    click.option("--collection", metavar="NAME", help="Only the sessions of this collection."),
    click.option("--host", help="Only the sessions that came from this machine."),
    click.option("--failed", is_flag=True, default=None, help="Only failed tool calls, or the sessions that have one."),
)


def global_options(function: F) -> F:
    """Add the options that may come before or after a command's name."""
    return archive_option(verbose_option(function))


def filter_options(function: F) -> F:
    """Add the options that narrow a search, a list or a report."""
    for option in reversed(_FILTER_OPTIONS):
        function = option(function)
    return function


def command(
    name: str | None = None,
    parent: click.Command | None = None,
    **settings: Any,
) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a command that takes the global options. A `parent` is a command with `cls=click.Group`."""
    make_command = parent.command if isinstance(parent, click.Group) else click.command

    def decorate(function: Callable[..., Any]) -> click.Command:
        made: click.Command = make_command(name, **settings)(global_options(function))
        # Click cuts a short help that it works out itself, but wraps one that is set.
        made.short_help = made.get_short_help_str(limit=200)
        return made

    return decorate


# The archive


def archive_root() -> Path:
    """Return the folder of the archive that this command works on."""
    meta = click.get_current_context().meta
    if "threadkeep.root" not in meta:
        meta["threadkeep.root"] = open_root(meta.get("threadkeep.archive"))
    return Path(meta["threadkeep.root"])


def indexed_root() -> Path:
    """Return the archive's folder once its index can be read, for a command that skips the API."""
    return with_index(archive_root())


def open_archive() -> "Archive":
    """Open the archive until the command ends."""
    from ..api import Archive

    return click.get_current_context().with_resource(Archive(archive_root()))


# Warnings


def warn(message: str) -> None:
    click.echo(inert(message), err=True)


def warn_of_pending(stage: str, messages: int) -> None:
    if messages:
        warn(pending_note(stage, messages))


def warn_of_missing(folders: Iterable[str]) -> None:
    for folder in folders:
        warn(f"Warning: {folder} is not there, or is not mounted. It is one of the `sources` in settings.toml.")


def warn_of_nothing(message: str, filters: dict[str, Any]) -> None:
    """Say that nothing was found, and point out a misspelt filter such as `--origin claude`."""
    warn(message)
    origin = filters.get("origin")
    project = filters.get("project")
    tag = filters.get("tag")
    if not (origin or project or tag):
        return
    from difflib import get_close_matches  # Every command loads this module, and few come here.

    from ...archive.transcripts.filters import folded

    known = open_archive().facets()
    if origin and known.origins and origin.lower() not in known.origins:
        warn(f"No session has the origin {origin!r}. The archive holds: {', '.join(sorted(known.origins))}.")
    if project and folded(project) not in map(folded, known.projects):
        for similar in get_close_matches(project, known.projects, n=1):
            warn(f"No project is called {project!r}. Did you mean {similar!r}?")
    tags = [used.tag for used in open_archive().tags()] if tag else []
    if tag and folded(tag) not in map(folded, tags):
        for similar in get_close_matches(tag, tags, n=1):
            warn(f"No session has the tag {tag!r}. Did you mean {similar!r}?")


# Values as text


def dim(text: str) -> str:
    return click.style(text, dim=True)


def local_zone() -> tzinfo | None:
    meta = click.get_current_context().meta
    if "threadkeep.zone" not in meta:
        meta["threadkeep.zone"] = chosen_zone(archive_root())
    zone: tzinfo | None = meta["threadkeep.zone"]
    return zone


def local_time(moment: datetime | None) -> str:
    return time_in(local_zone(), moment)


def byte_size(count: float) -> str:
    from rich.filesize import decimal

    return decimal(round(count))


def dollars(amount: float | None, *, is_partial: bool = False) -> str:
    """Format a cost. A partial one leaves something out, so it is marked as a lower bound."""
    if amount is None:
        return "unknown"
    digits = 4 if 0 < abs(amount) < 0.01 else 2
    bound = "≥" if is_partial else ""
    sign = "-" if amount < 0 else ""
    return f"{bound}{sign}${abs(amount):,.{digits}f}"


# Standard output


def print_json(value: Any) -> None:
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=_encodable, decimal_format="number")
    click.echo(harmless_json(encoder.encode(value).decode()))


def _encodable(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def print_outcome(result: object, as_json: bool, message: str) -> None:
    """Print a result as JSON, or else the message that sums it up."""
    if as_json:
        print_json(result)
    else:
        click.echo(inert(message))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], widest: int = 80) -> None:
    """Print values in columns. Numbers are set right, None is blank, and text is cut at `widest`."""
    from . import tables

    rows = list(rows)
    columns = []
    for position, heading in enumerate(headings):
        values = [row[position] for row in rows]
        cells = [one_line(tables.as_text(value), widest) for value in values]
        is_numeric = any(map(tables.is_number, values))
        columns.append(tables.Column(one_line(heading, widest), cells, is_numeric))
    tables.print_columns(columns)


def print_items(
    items: Sequence[T],
    as_json: bool,
    columns: dict[str, Callable[[T], Any]],
    widest: int = 100,
) -> None:
    """Print items as JSON, or as a table. `columns` maps each heading to its value for an item."""
    if as_json:
        print_json(items)
        return
    rows = ([value_of(item) for value_of in columns.values()] for item in items)
    print_table(list(columns), rows, widest)
