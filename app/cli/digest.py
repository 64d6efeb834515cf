"""The digest command."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ...archive.analytics.digest import digest as digest_fields
from ...archive.store.files import outside_archive, write_durably
from ...schemas.digest import Digest, DigestProject
from .common import (
    archive_root,
    command,
    counted,
    dim,
    dollars,
    filter_options,
    indexed_root,
    json_option,
    open_archive,
    print_json,
    warn,
    warn_of_nothing,
)
from .digest_page import page, steering
from .report_table import sparkline
from .wording import dotted, one_line, short_id

# These keep it to one screen. The page and the JSON have everything.
_MOST_PROJECTS = 4
_MOST_SESSIONS = 3
_MOST_MADE = 2
_MOST_FAULTS = 3
_MOST_DAYS = 62


@command()
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write it all to this HTML file, with secrets masked.",
)
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris. By default the setting, else this machine's.")
@filter_options
@json_option
def digest(html: Path | None, timezone: str | None, as_json: bool, **filters: Any) -> None:
    """Sum up the last seven days: what was worked on and committed, what it cost, and what went wrong."""
    if html and as_json:
        raise click.UsageError("Give either --html or --json.")
    # No database is open in this process while DuckDB runs, so it can run here and save starting a child.
    found = Digest(**digest_fields(indexed_root(), timezone, filters))  # type: ignore[arg-type]
    if as_json:
        print_json(found)
    elif html:
        outside_archive(archive_root(), html)
        write_durably(html, [page(open_archive().mask(found)).encode()])
        warn(f"Wrote {html}")
    elif not found.projects:
        warn_of_nothing(f"Nothing happened from {_span(found)}. Choose other days with --since and --until.", filters)
    else:
        click.echo("\n".join(_lines(found, shutil.get_terminal_size((120, 0)).columns)))


def _span(found: Digest) -> str:
    return f"{found.days[0].day} to {found.days[-1].day}"


def _lines(found: Digest, width: int) -> Iterator[str]:
    total = dollars(found.cost_usd, is_partial=found.is_lower_bound)
    by_day = sparkline([day.cost_usd or 0 for day in found.days[-_MOST_DAYS:]])
    yield dotted([click.style(_span(found), bold=True), counted(found.prompts, "prompt"), f"{total} {by_day}"])
    for project in found.projects[:_MOST_PROJECTS]:
        yield ""
        yield from _project_lines(project, width)
    others = found.projects[_MOST_PROJECTS:]
    if others:
        names = ", ".join(project.project or "(no project)" for project in others)
        yield dim(one_line(f"… and {counted(len(others), 'more project')}: {names}", width))
    yield ""
    yield click.style("What went wrong", bold=True)
    for cause in found.waste[:_MOST_FAULTS]:
        name = cause.cause.replace("_", " ")
        yield f"  {dollars(cause.cost_usd):>9}  {name}, in {counted(cause.session_count, 'session')}"
    failing = [f"{row.command} ({row.failures} of {row.calls})" for row in found.failing_commands[:_MOST_FAULTS]]
    if failing:
        yield "  " + one_line(f"Failed most: {', '.join(failing)}", width - 2)
    yield f"  {steering(found)}"
    if found.is_lower_bound:
        yield dim("\nThe costs leave something out. `threadkeep report` says what.")


def _project_lines(project: DigestProject, width: int) -> Iterator[str]:
    kinds = [made.kind for made in project.made]
    counts = {
        "session": len(project.sessions),
        "prompt": project.prompts,
        "commit": kinds.count("commit"),
        "pull request": kinds.count("pull_request"),
    }
    name = click.style(one_line(project.project or "(no project)", 40), bold=True)
    yield dotted([name, dollars(project.cost_usd), *(counted(count, noun) for noun, count in counts.items() if count)])
    text_width = max(width - 26, 20)
    for session in project.sessions[:_MOST_SESSIONS]:
        title = one_line(session.title or "(untitled)", text_width)
        yield f"  {dollars(session.cost_usd):>9}  {dim(short_id(session.session_id))}  {title}"
    for made in project.made[:_MOST_MADE]:
        kind = "commit" if made.kind == "commit" else "PR"
        subject = one_line(made.subject or "", text_width)
        yield f"  {kind:>9}  {dim(made.ref[:10].ljust(10))}  {subject}".rstrip()
