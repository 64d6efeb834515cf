"""Commands that take text out of the archive, and the one that says where its secrets are."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import (
    command,
    counted,
    filter_options,
    json_option,
    local_time,
    open_archive,
    print_json,
    print_table,
    warn,
    warn_of_debt,
    warn_of_nothing,
)

if TYPE_CHECKING:
    from ..api import Archive
    from ..api.sharing import Format

_EVERY = 10_000_000
_CONTENTS = ("thinking", "tools", "injected", "branches")


@command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--search", "query", metavar="QUERY", help="Export the sessions that this search finds.")
@click.option("--all", "everything", is_flag=True, help="Export every session.")
@click.option("--limit", type=click.IntRange(1, _EVERY), help="At most this many: the best hits, or the most recent.")
@click.option(
    "--format",
    "form",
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
@click.option("--injected", is_flag=True, help="Include harness text, such as reminders and compaction summaries.")
@click.option("--branches", is_flag=True, help="Include regenerated, edited-away and rewound messages.")
@click.option(
    "--parquet",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Instead, write every SQL view of the whole archive to DIR. These are masked too.",
)
@click.option("--no-mask", is_flag=True, help="Leave keys, tokens and passwords in.")
@click.option("--anonymise", "--anonymize", is_flag=True, help="Replace home paths, user names and e-mail addresses.")
@filter_options
def export(
    sessions: tuple[str, ...],
    query: str | None,
    everything: bool,
    limit: int | None,
    form: "Format | None",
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
    chooses = query is not None or everything or any(filters.values())
    if parquet:
        if sessions or query is not None or limit or form or output or any(filters.values()) or any(contents.values()):
            raise click.UsageError("--parquet writes the whole archive. It takes no sessions, filters or formats.")
        files = open_archive().export_tables(parquet, mask=not no_mask, anonymise=anonymise)
        warn(f"Wrote {counted(len(files), 'view')} to {parquet}, with secrets {'NOT masked' if no_mask else 'masked'}.")
        return
    if bool(sessions) == chooses:
        raise click.UsageError("Either name sessions, or choose them with --search, --all or filters.")
    archive = open_archive()
    chosen = list(sessions or _chosen(archive, query, filters))[:limit]
    if not chosen:
        warn_of_nothing("No session matches, so nothing was exported.", filters)
    elif output and str(output) != "-":
        files = archive.export_files(chosen, output, format=form, mask=not no_mask, anonymise=anonymise, **contents)
        warn(f"Wrote {files[0] if len(files) == 1 else counted(len(files), 'file') + f' to {output}'}")
    else:
        pieces = archive.export(chosen, format=form or "markdown", mask=not no_mask, anonymise=anonymise, **contents)
        sys.stdout.writelines(pieces)


def _chosen(archive: "Archive", query: str | None, filters: dict[str, Any]) -> list[str]:
    if query is not None:
        warn_of_debt("Indexing", archive.unindexed())
        return archive.sessions_matching(query, **filters)
    return [session.session_id for session in archive.sessions(limit=_EVERY, subagents=True, **filters)]


@command()
@filter_options
@json_option
def secrets(as_json: bool, **filters: Any) -> None:
    """List the sessions that hold keys, tokens or passwords. No secret is printed, or tried on the network."""
    found = open_archive().secrets(**filters)
    if as_json:
        print_json(found)
    elif not found:
        warn_of_nothing("No secrets found.", filters)
    else:
        rows = (
            (
                s.session_id[:SHORT_ID_LENGTH],
                local_time(s.ended_at),
                s.project,
                s.secrets,
                ", ".join(s.kinds),
                s.message_ids[0][:SHORT_ID_LENGTH],
                s.title,
            )
            for s in found
        )
        print_table(("session", "last active", "project", "secrets", "kinds", "first in", "title"), rows, widest=50)
        warn("\nTo see one: threadkeep show SESSION --around MESSAGE")
