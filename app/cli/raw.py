"""Commands that write stored bytes: raw and attachment."""

import codecs
import sys
from collections.abc import Iterable

import click

from .common import (
    byte_size,
    command,
    inert,
    local_time,
    open_archive,
    print_table,
)


@command()
@click.argument("session")
@click.option("--version", type=int, help="An earlier version's number. The oldest is 1.")
@click.option("--versions", "list_versions", is_flag=True, help="List the versions instead.")
def raw(session: str, version: int | None, list_versions: bool) -> None:
    """Write a session's source file to standard output, byte for byte."""
    if list_versions:
        rows = (
            (found.number, local_time(found.acquired_at), byte_size(found.size), found.path)
            for found in open_archive().raw_versions(session)
        )
        print_table(("version", "acquired", "size", "path"), rows, widest=400)
    else:
        _write_bytes(open_archive().raw(session, version))


@command()
@click.argument("attachment_id", metavar="ID")
def attachment(attachment_id: str) -> None:
    """Write an attachment that `show` names to standard output."""
    _write_bytes([open_archive().attachment(attachment_id).data])


def _write_bytes(blocks: Iterable[bytes]) -> None:
    """Write byte for byte to a file or a pipe. A terminal gets text that it cannot act on."""
    if sys.stdout.isatty():
        texts = codecs.iterdecode(blocks, "utf-8", "replace")
        sys.stdout.writelines(map(inert, texts))
    else:
        sys.stdout.buffer.writelines(blocks)
