"""The report command."""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from ...archive.ids import SHORT_ID_LENGTH
from ...archive.store.files import outside_archive
from .common import (
    archive_root,
    command,
    dim,
    filter_options,
    indexed_root,
    inert,
    json_option,
    one_line,
    print_json,
    warn,
    warn_of_nothing,
)
from .tables import check_one_format, dollars, write_csv

MOST_RANKED_ROWS = 25
SHORTEST_BARS, LONGEST_BARS, SHORTEST_LABEL, LONGEST_LABEL = 8, 20, 30, 60
_LESSER = ("requests", "unconfirmed", "unknown_outcome", "session_count", "cache_write_tokens", "cache_read_tokens")
_FLAGS = ("unpriced_tokens", "lower_bound_sessions", "missing_usage_sessions")
_HEADINGS = {
    "session_count": "sessions",
    "message_count": "messages",
    "session_id": "session",
    "logical_session_id": "session",
    "logical_title": "title",
}


@command()
@click.argument("name", metavar="[REPORT]", default="cost")
@click.option(
    "--by",
    multiple=True,
    metavar="GROUP[,GROUP]",
    help="day, week, month, weekday, hour, project, branch, origin, host, tag, session or logical_session; "
    "and, where the report has it, model, tool, server, command, command_line, file or author.",
)
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris. By default the setting, else this machine's.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    help=f"The top rows, or the latest days, weeks or months. A table's ranking stops at {MOST_RANKED_ROWS}.",
)
@filter_options
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--parquet", type=click.Path(dir_okay=False, path_type=Path), help="Write the rows to this Parquet file.")
def report(
    name: str,
    by: tuple[str, ...],
    timezone: str | None,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    parquet: Path | None,
    **filters: Any,
) -> None:
    """Report on cost, tools, commands, files or activity.

    \b
    cost      cost and tokens, by day (the default)
    sessions  the costliest sessions
    cache     what prompt caching saved, by model
    tools     calls and failure rate, by tool
    mcp       the same, by MCP server
    commands  the commands that fail most
    files     the most edited files
    activity  prompts and messages, by hour
    """
    # No database is open in this process while DuckDB runs, so it can run here and save starting a child.
    from ...archive.analytics import reports

    check_one_format(as_json, as_csv, parquet)
    (found,) = reports.reports(indexed_root(), [reports.Request(name, by, limit)], timezone, filters)  # type: ignore[arg-type]
    if as_json:
        print_json(found)
    elif as_csv:
        write_csv(found["columns"], (list(row.values()) for row in found["rows"]), sys.stdout)
    elif parquet:
        from ...archive.analytics.parquet import write_rows

        outside_archive(archive_root(), parquet)
        write_rows(found["columns"], found["rows"], parquet)
    elif not found["rows"]:
        warn_of_nothing("Nothing to report.", filters)
    else:
        by_time = bool(set(found["by"]) & set(reports.PERIODS))
        _print_table(found, None if by_time or limit else MOST_RANKED_ROWS)
        notes = [f"Times are in {found['timezone']}."] * by_time + found["caveats"]
        click.echo(dim(inert("".join(f"\n{note}" for note in notes))), nl=bool(notes))
    if as_csv or parquet:
        for caveat in found["caveats"]:
            warn(caveat)


def _print_table(found: dict[str, Any], most: int | None) -> None:
    rows, total, headline = found["rows"][:most], found["total"], found["headline"]
    labels = [column for column in found["columns"] if column not in total]
    hidden = {*_FLAGS, "session_count"} if "session" in found["by"] else _FLAGS
    table = {
        column: [_heading(column), *(_cell(row, column) for row in rows), _cell(total, column)]
        for column in total
        if column not in hidden
    }
    names = {column: [_label(row, column) for row in rows] for column in labels}
    widths = {column: max(map(_width, cells)) for column, cells in table.items()}
    widths |= {column: max(map(_width, [_heading(column), "total", *names[column]])) for column in labels}
    bar_width = _fit(widths, labels)
    for column in labels:
        cut = (_shortened(name, widths[column], from_start=column == "file") for name in names[column])
        table[column] = [_heading(column), *cut, "total" * (column == labels[0])]

    def line(number: int) -> str:
        cells = ((column, table[column][number]) for column in found["columns"] if column in widths)
        padded = ((column, cell, " " * (widths[column] - _width(cell))) for column, cell in cells)
        return "  ".join(cell + gap if column in labels else gap + cell for column, cell, gap in padded)

    scale = bar_width / (max(abs(row[headline] or 0) for row in rows) or 1)
    click.secho(line(0), bold=True)
    for number, row in enumerate(rows, 1):
        click.echo(line(number) + _bar((row[headline] or 0) * scale))
    if left_out := found["rows_left_out"] + len(found["rows"]) - len(rows):
        click.echo(dim(f"… and {left_out:,} more; --limit shows them"))
    click.secho(line(-1), bold=True)


def _fit(widths: dict[str, int], labels: list[str]) -> int:
    """Narrow a table to the terminal: long labels first, then lesser columns. Returns the room for bars."""
    screen = shutil.get_terminal_size((160, 0)).columns

    def room() -> int:
        return screen - sum(widths.values()) - 2 * len(widths)

    for column in labels:
        widths[column] = min(widths[column], max(widths[column] + room() - SHORTEST_BARS, SHORTEST_LABEL))
    for column in _LESSER:
        if room() < SHORTEST_BARS:
            widths.pop(column, None)
    return min(max(room(), 0), LONGEST_BARS)


def _heading(column: str) -> str:
    return _HEADINGS.get(column) or column.removesuffix("_tokens").removesuffix("_usd").replace("_", " ")


def _label(row: dict[str, Any], column: str) -> str:
    if row[column] is None:
        return "(none)"
    if column == "file":
        return _shortened(one_line(row[column], 4096), LONGEST_LABEL, from_start=True)
    return row[column][:SHORT_ID_LENGTH] if column.endswith("session_id") else one_line(row[column], LONGEST_LABEL)


def _shortened(text: str, width: int, *, from_start: bool) -> str:
    while _width(text) > width:
        text = "…" + text[max(2, len(text) - width) :] if from_start else text[: min(len(text) - 2, width)] + "…"
    return text


def _width(text: str) -> int:
    if max(text, default="") < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _bar(length: float) -> str:
    whole, eighths = divmod(round(max(length, 0) * 8), 8)
    bar = "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
    return bar and "  " + click.style(bar, fg="cyan")


def _cell(row: dict[str, Any], column: str) -> str:
    value = row[column]
    if column.endswith("_usd"):
        return dollars(value, is_partial=column == "cost_usd" and any(row[flag] for flag in _FLAGS))
    if value is None:
        return "-"
    if column.endswith("_rate"):
        return f"{value:.1%}"
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if column.endswith("_tokens") and value >= size * 0.99995:
            return f"{value / size:.1f}{unit}"
    return f"{value:,}"
