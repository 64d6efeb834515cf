"""The report command."""

import sys
from pathlib import Path
from typing import Any

import click

from ...archive.store.files import outside_archive
from .common import (
    archive_root,
    command,
    dim,
    filter_options,
    indexed_root,
    inert,
    json_option,
    print_json,
    warn,
    warn_of_nothing,
)
from .formats import check_one_format, write_csv

MOST_RANKED_ROWS = 25


@command()
@click.argument("name", metavar="[REPORT]", default="cost")
@click.option(
    "--by",
    multiple=True,
    metavar="GROUP[,GROUP]",
    help="day, week, month, weekday, hour, project, branch, origin, host, tag, session or logical_session; "
    "and, where the report has it, model, tool, server, command, command_line, failure_kind, call, file, author, "
    "turn, cause, case, commit, pull_request, skill, invoked_by or agent.",
)
@click.option(
    "--timezone",
    metavar="ZONE",
    help="Such as Europe/Paris. By default the setting, else this machine's.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    help=f"The top rows, or the latest days, weeks, months or windows. A table's ranking stops at {MOST_RANKED_ROWS}.",
)
@filter_options
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option(
    "--parquet",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the rows to this Parquet file.",
)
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
    """Report on cost, limits, waste, tools, commands, files or activity.

    \b
    cost           cost and tokens, by day (the default)
    sessions       the costliest sessions
    turns          the costliest prompts
    limits         use of the plan's five-hour and weekly windows
    waste          money spent for nothing, and what to do about it
    commits        what each commit cost
    pull_requests  what each pull request cost
    skills         uses and cost of skills and slash commands
    subagents      cost by type of subagent
    cache          what prompt caching saved, by model
    tools          calls and failure rate, by tool
    mcp            the same, by MCP server
    commands       the commands that fail most
    files          the most edited files
    activity       prompts and messages, by hour
    """
    # No database is open in this process while DuckDB runs, so it can run here and save starting a
    # child.
    from ...archive.analytics import reports

    check_one_format(as_json, as_csv, parquet)
    # The peaks under a table of limits are those of all the windows, however few it lists.
    is_limits_table = name == "limits" and not (as_json or as_csv or parquet)
    requests = [reports.Request(name, by, None if is_limits_table else limit)]
    (found,) = reports.reports(indexed_root(), requests, timezone, filters)  # type: ignore[arg-type]
    if as_json:
        print_json(found)
    elif as_csv:
        write_csv(found["columns"], (row.values() for row in found["rows"]), sys.stdout)
    elif parquet:
        from ...archive.analytics.parquet import write_rows

        outside_archive(archive_root(), parquet)
        write_rows(found["columns"], found["rows"], parquet)
    elif not found["rows"]:
        warn_of_nothing("Nothing to report.", filters)
    elif is_limits_table:
        from .report_limits import print_limits

        print_limits(found, limit or MOST_RANKED_ROWS)
    else:
        is_by_time = any(group in reports.PERIODS for group in found["by"])
        _print_report(found, is_by_time, limit)
    if as_csv or parquet:
        for caveat in found["caveats"]:
            warn(caveat)


def _print_report(found: dict[str, Any], is_by_time: bool, limit: int | None) -> None:
    from .report_table import print_report_table  # It loads rich, which --json does without.

    rows = found["rows"]
    if not (is_by_time or limit):
        rows = rows[:MOST_RANKED_ROWS]
    print_report_table(found, rows)
    left_out = found["rows_left_out"] + len(found["rows"]) - len(rows)
    if left_out:
        click.echo(dim(f"… and {left_out:,} more; --limit shows them"))
    advice = {row["cause"]: row["advice"] for row in rows if "advice" in row}
    if advice:
        click.echo("\n" + "\n".join(f"{cause}: {text}" for cause, text in advice.items()))
    notes = list(found["caveats"])
    if is_by_time:
        notes.insert(0, f"Times are in {found['timezone']}.")
    if notes:
        click.echo(dim(inert("\n" + "\n".join(notes))))
