"""Options and output that the commands share."""

import codecs
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ...archive.admin.upgrade import open_root, with_index
from ...archive.ids import SHORT_ID_LENGTH
from ...archive.texts import CONTROL_CHARACTER
from ...archive.texts import inert as inert
from ...archive.zones import chosen_zone

if TYPE_CHECKING:
    from ..api import Archive

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def _keep_archive(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["threadkeep.archive"] = value


archive_option = click.option(
    "--archive",
    metavar="DIR",
    expose_value=False,
    callback=_keep_archive,
    help="The archive folder. By default THREADKEEP_ARCHIVE, else your user data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def command(
    name: str | None = None, parent: click.Command | None = None, **settings: Any
) -> Callable[[Callable[..., Any]], click.Command]:
    """A command that takes --archive, before or after its name. A `parent` is a command with `cls=click.Group`."""
    make = parent.command if isinstance(parent, click.Group) else click.command

    def decorate(function: Callable[..., Any]) -> click.Command:
        made: click.Command = make(name, **settings)(archive_option(function))
        made.short_help = made.get_short_help_str(limit=200)  # Once set, a list of commands wraps it, and cuts nothing.
        return made

    return decorate


def filter_options(function: F) -> F:
    for option in reversed(
        (
            click.option("--origin", help="Such as claude-code, codex or chatgpt."),
            click.option("--project", help="The name of a working folder or a repository."),
            click.option("--since", metavar="WHEN", help="A date, a time, today, yesterday, or an age such as 7d."),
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
        )
    ):
        function = option(function)
    return function


def archive_root() -> Path:
    known = click.get_current_context().meta
    if "threadkeep.root" not in known:
        known["threadkeep.root"] = open_root(known.get("threadkeep.archive"))
    return Path(known["threadkeep.root"])


def indexed_root() -> Path:
    """For a command that reads the index without the API."""
    return with_index(archive_root())


def write_bytes(blocks: Iterable[bytes]) -> None:
    """Byte for byte to a file or a pipe. A terminal gets them as text that it cannot act on."""
    if sys.stdout.isatty():
        sys.stdout.writelines(map(inert, codecs.iterdecode(blocks, "utf-8", "replace")))
    else:
        sys.stdout.buffer.writelines(blocks)


def open_archive() -> "Archive":
    from ..api import Archive

    return click.get_current_context().with_resource(Archive(archive_root()))


def one_line(text: object, width: int) -> str:
    line = " ".join(inert(str(text)[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def warn(message: str) -> None:
    click.echo(inert(message), err=True)


def warn_of_debt(stage: str, messages: int) -> None:
    if messages:
        warn(f"{stage} is still owed for {counted(messages, 'message')}. Run `threadkeep sync` to catch up.")


def warn_of_missing(folders: Iterable[str]) -> None:
    for folder in folders:
        warn(f"Warning: {folder} is not there, or is not mounted. It is one of the `sources` in settings.toml.")


def warn_of_nothing(message: str, filters: dict[str, Any]) -> None:
    """An empty answer may come of a misspelt filter, such as `--origin claude`."""
    warn(message)
    if origin := filters.get("origin"):
        held = open_archive().facets().origins
        if held and origin.lower() not in held:
            warn(f"No session has the origin {origin!r}. The archive holds: {', '.join(sorted(held))}.")


def short_id(public_id: str | None) -> str | None:
    return public_id and public_id[:SHORT_ID_LENGTH]


def dim(text: str) -> str:
    return click.style(text, dim=True)


def local_time(moment: datetime | None) -> str:
    if moment is None:
        return ""
    known = click.get_current_context().meta
    if "threadkeep.zone" not in known:
        known["threadkeep.zone"] = chosen_zone(archive_root())
    return f"{moment.astimezone(known['threadkeep.zone']):%Y-%m-%d %H:%M}"


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000 or unit == "GB":
            break
        count /= 1000
    return f"{count:.{0 if unit == 'B' else 1}f} {unit}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: Any) -> None:
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")
    text = encoder.encode(value).decode()
    # JSON may hold these as they are, but a terminal would act on them.
    click.echo(CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def _plain(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], widest: int = 80) -> None:
    """Numbers are set right. None is left blank."""
    from rich.cells import cell_len

    rows = list(rows)
    numeric = [any(type(row[n]).__name__ in ("int", "float", "Decimal") for row in rows) for n in range(len(headings))]
    cells = [[one_line(_cell(value), widest) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True)
        )
        click.echo(line.rstrip() if number else click.style(line.rstrip(), bold=True))


def print_items(items: Sequence[T], as_json: bool, headings: str, row: Callable[[T], Sequence[Any]]) -> None:
    if as_json:
        print_json(items)
    else:
        print_table(headings.split(), map(row, items), widest=100)


def print_outcome(result: object, as_json: bool, message: str) -> None:
    if as_json:
        print_json(result)
    else:
        click.echo(inert(message))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
