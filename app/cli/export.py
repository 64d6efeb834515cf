"""The export command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import (
    command,
    counted,
    filter_options,
    open_archive,
    warn,
    warn_of_nothing,
    warn_of_pending,
)

if TYPE_CHECKING:
    from ...archive.export.exporter import Format
    from ..api import Archive

_MOST_SESSIONS = 10_000_000
_CONTENTS = ("thinking", "tools", "injected", "branches")


@command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option(
    "--search",
    "query",
    metavar="QUERY",
    help="Export the sessions that this search finds.",
)
@click.option("--all", "everything", is_flag=True, help="Export every session.")
@click.option(
    "--limit",
    type=click.IntRange(1, _MOST_SESSIONS),
    help="At most this many: the best hits, or the most recent.",
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["markdown", "html", "jsonl"]),
    help="By default the output file's, else markdown.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A .md, .html or .jsonl file, or a folder for a file per session.",
)
@click.option("--thinking", is_flag=True, help="Include the model's thinking.")
@click.option("--tools", is_flag=True, help="Include tool calls and their output.")
@click.option(
    "--injected",
    is_flag=True,
    help="Include harness text, such as reminders and compaction summaries.",
)
@click.option(
    "--branches",
    is_flag=True,
    help="Include regenerated, edited-away and rewound messages.",
)
@click.option(
    "--parquet",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Instead, write every SQL view of the whole archive to DIR. These are masked too.",
)
@click.option("--no-mask", is_flag=True, help="Leave keys, tokens and passwords in.")
@click.option(
    "--anonymise",
    "--anonymize",
    is_flag=True,
    help="Replace home paths, user names and e-mail addresses.",
)
@filter_options
def export(
    sessions: tuple[str, ...],
    query: str | None,
    everything: bool,
    limit: int | None,
    file_format: "Format | None",
    output: Path | None,
    parquet: Path | None,
    no_mask: bool,
    anonymise: bool,
    **filters: Any,
) -> None:
    """Write sessions as Markdown, self-contained HTML or JSONL, with secrets masked.

    Name the sessions, or choose them with --search, --all or filters such as --project and --tag.
    """
    contents = {name: filters.pop(name) for name in _CONTENTS}
    has_criteria = query is not None or any(filters.values())
    if parquet:
        has_layout = file_format or output or any(contents.values())
        if sessions or has_criteria or limit or has_layout:
            raise click.UsageError("--parquet writes the whole archive. It takes no sessions, filters or formats.")
        _export_tables(parquet, not no_mask, anonymise)
        return
    if bool(sessions) == (has_criteria or everything):
        raise click.UsageError("Either name sessions, or choose them with --search, --all or filters.")
    archive = open_archive()
    chosen = list(sessions or _matching_sessions(archive, query, filters))[:limit]
    options = {"mask": not no_mask, "anonymise": anonymise, **contents}
    if not chosen:
        warn_of_nothing("No session matches, so nothing was exported.", filters)
    elif output and str(output) != "-":
        files = archive.export_files(chosen, output, format=file_format, **options)
        if len(files) == 1:
            warn(f"Wrote {files[0]}")
        else:
            warn(f"Wrote {counted(len(files), 'file')} to {output}")
    else:
        sys.stdout.writelines(archive.export(chosen, format=file_format or "markdown", **options))


def _export_tables(folder: Path, mask: bool, anonymise: bool) -> None:
    files = open_archive().export_tables(folder, mask=mask, anonymise=anonymise)
    secrets = "masked" if mask else "NOT masked"
    warn(f"Wrote {counted(len(files), 'view')} to {folder}, with secrets {secrets}.")


def _matching_sessions(archive: "Archive", query: str | None, filters: dict[str, Any]) -> list[str]:
    if query is not None:
        warn_of_pending("Indexing", archive.unindexed())
        return archive.sessions_matching(query, **filters)
    sessions = archive.sessions(limit=_MOST_SESSIONS, subagents=True, **filters)
    return [session.session_id for session in sessions]
