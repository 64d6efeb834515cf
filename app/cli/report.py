"""The report command."""

import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from threadkeep.archive.ids import SHORT_ID_LENGTH
from threadkeep.cli.common import (
    archive_root,
    command,
    dim,
    filter_options,
    inert,
    json_option,
    one_line,
    print_json,
    warn,
)
from threadkeep.cli.tables import check_one_format, dollars, write_csv

MOST_RANKED_ROWS, BAR_WIDTH = 25, 20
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
    "--by", multiple=True, metavar="GROUP[,GROUP]",
    help="day, week, month, weekday, hour, project, branch, origin, host, tag, session or logical_session; "
    "and, where the report has it, model, tool, server, command, command_line, file or author.",
)  # fmt: skip
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris. By default the setting, else this machine's.")
@click.option(
    "--limit", type=click.IntRange(1),
    help=f"The top rows, or the latest days, weeks or months. A table's ranking stops at {MOST_RANKED_ROWS}.",
)  # fmt: skip
@filter_options
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--parquet", type=click.Path(dir_okay=False, path_type=Path), help="Write the rows to this Parquet file.")
def report(
    name: str, by: tuple[str, ...], timezone: str | None, limit: int | None, as_json: bool, as_csv: bool,
    parquet: Path | None, **filters: Any,
) -> None:  # fmt: skip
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
    from threadkeep.archive.analytics import engine, reports

    check_one_format(as_json, as_csv, parquet)
    root = archive_root()
    found = reports.report(root, partial(engine.rows, root), name, by, timezone, limit, filters)  # type: ignore[arg-type]
    if as_json:
        print_json(found)
    elif as_csv:
        write_csv(found["columns"], (list(row.values()) for row in found["rows"]), sys.stdout)
    elif parquet:
        from threadkeep.archive.analytics.parquet import write_rows

        write_rows(found["columns"], found["rows"], parquet)
    elif not found["rows"]:
        warn("Nothing to report.")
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
    columns = [column for column in found["columns"] if column not in _FLAGS]
    if found["by"] == ["session"]:
        columns = [column for column in columns if column != "session_count" and not column.startswith("cache_")]
    labels = [column for column in columns if column not in total]
    headings = [_HEADINGS.get(c, c.removesuffix("_tokens").removesuffix("_usd").replace("_", " ")) for c in columns]
    lines = [[_cell(row, column, column in labels) for column in columns] for row in rows]
    lines.append([_cell(total, c, False) if c in total else "total" * (c == columns[0]) for c in columns])
    widths = [max(map(_width, cells)) for cells in zip(headings, *lines, strict=True)]
    room = shutil.get_terminal_size((140, 0)).columns - sum(widths) - 2 * len(widths)
    scale = min(BAR_WIDTH, max(room, 5)) / (max(row[headline] or 0 for row in rows) or 1)

    def aligned(cells: list[str]) -> str:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
        return "  ".join(
            c + gap if n < len(labels) else gap + c for n, (c, gap) in enumerate(zip(cells, gaps, strict=True))
        )

    click.secho(aligned(headings), bold=True)
    for cells, row in zip(lines, rows, strict=False):
        click.echo(aligned(cells) + _bar((row[headline] or 0) * scale))
    if left_out := found["rows_left_out"] + len(found["rows"]) - len(rows):
        click.echo(dim(f"… and {left_out:,} more; --limit shows them"))
    click.secho(aligned(lines[-1]), bold=True)


def _width(text: str) -> int:
    if max(text, default="") < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _bar(length: float) -> str:
    whole, eighths = divmod(round(max(length, 0) * 8), 8)
    bar = "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
    return bar and "  " + click.style(bar, fg="cyan")


def _cell(row: dict[str, Any], column: str, is_label: bool) -> str:
    value = row[column]
    if column.endswith("_usd"):
        return dollars(value, is_partial=column == "cost_usd" and any(row[flag] for flag in _FLAGS))
    if value is None:
        return "(none)" if is_label else "-"
    if is_label:
        text = str(value)[:SHORT_ID_LENGTH] if column.endswith("session_id") else str(value)
        return one_line("…" + text[-59:] if column == "file" and len(text) > 60 else text, 60)
    if column.endswith("_rate"):
        return f"{value:.1%}"
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if column.endswith("_tokens") and value >= size * 0.99995:
            return f"{value / size:.1f}{unit}"
    return f"{value:,}"
