"""The sources command, and `ingest --explain`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import (
    byte_size,
    command,
    counted,
    dim,
    inert,
    json_option,
    open_archive,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from ...schemas.sources import RecordShare, SourceInfo


@command()
@json_option
def sources(as_json: bool) -> None:
    """List each tool, the folders looked in, and what was found."""
    tools = open_archive().sources()
    if as_json:
        print_json(tools)
        return
    rows = (row for tool in tools for row in _rows(tool))
    print_table(("tool", "archived sessions", "looked in", "found there"), rows)
    shares = [share for tool in tools for share in tool.versions]
    if any(share.not_understood_records for share in shares):
        print_shares(shares)
    elif shares:
        records = counted(sum(share.records for share in shares), "archived record")
        click.echo(f"\nNothing is left not understood in {records}.")
    click.echo(dim("\nGive exports to `threadkeep ingest PATH`. With --explain, it says what each file is taken for."))


def print_shares(shares: "list[RecordShare]") -> None:
    """Print how much of what each version of a tool wrote was not understood. --json has the other
    versions too.
    """
    rows = [
        (
            share.origin,
            share.tool_version or "unknown",
            f"{share.not_understood_records:,} of {share.records:,}",
            f"{byte_size(share.not_understood_bytes)} ({share.not_understood_share:.1%})",
        )
        for share in shares
        if share.not_understood_records
    ]
    if rows:
        click.echo()
        print_table(("tool", "version", "records not understood", "their size"), rows)


def _rows(tool: "SourceInfo") -> Iterator[tuple[str, int | None, str, str]]:
    name = tool.origin or "(configured)"
    if not tool.folders:
        yield name, tool.sessions or None, "files that you name", ""
    for number, folder in enumerate(tool.folders):
        contents = "not there"
        if folder.exists:
            contents = f"{counted(folder.files, 'file')}, {byte_size(folder.bytes)}"
        if number == 0:
            yield name, tool.sessions or None, _with_tilde(folder.path), contents
        else:
            yield "", None, _with_tilde(folder.path), contents


def _with_tilde(folder: str) -> str:
    path = Path(folder)
    if path.is_relative_to(Path.home()):
        return f"~{os.sep}{path.relative_to(Path.home())}"
    return folder


def print_explanations(paths: Sequence[str | os.PathLike[str]], as_json: bool) -> None:
    """Print what each file is taken for, or why it is passed over."""
    files = open_archive().explain(*paths)
    if as_json:
        print_json(files)
        return
    for file in files:
        verdict = "kept" if file.kept else "passed over"
        if file.format:
            verdict = click.style(file.format, bold=True)
        click.echo(f"{inert(file.path)}\n  {verdict}: {inert(file.reason)}")
    kept = sum(file.kept for file in files)
    click.echo(dim(f"{counted(kept, 'file')} of {len(files):,} would be kept. Nothing was stored."))
