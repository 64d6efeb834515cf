"""Backing up, and bringing a backup back."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...archive.config import load_settings
from ...archive.errors import UsageError
from ...archive.store.files import outside_archive
from .common import (
    byte_size,
    command,
    counted,
    json_option,
    local_time,
    open_archive,
    print_outcome,
    warn,
)
from .progress import Display

if TYPE_CHECKING:
    from ..api import Archive


@command()
@click.argument("words", nargs=-1, metavar="[verify] [DIR]")
@click.option(
    "--scratch",
    type=click.Path(exists=True, file_okay=False),
    help="Where `verify` restores to. By default, the system's temporary folder.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Go on although the last backup has gone, or holds notes that are lost here.",
)
@click.option("--encrypt", is_flag=True, help="Start an encrypted backup. Later backups to DIR are encrypted too.")
@json_option
def backup(words: tuple[str, ...], scratch: str | None, force: bool, encrypt: bool, as_json: bool) -> None:
    """Copy the archive to DIR, or check that copy with `backup verify DIR`.

    Only blobs that DIR lacks are copied. `verify` restores the backup to a scratch folder, checks
    every tier and blob, and leaves a signed receipt. DIR is by default backup_folder in
    settings.toml.
    """
    archive = open_archive()
    is_verify = words[:1] == ("verify",)
    folders = words[1:] if is_verify else words
    folder = folders[0] if folders else load_settings(archive.root).backup_folder
    if len(folders) > 1 or not folder:
        raise UsageError("Name one folder: `threadkeep backup DIR`, or `threadkeep backup verify DIR`.")
    if is_verify:
        _verify(archive, folder, scratch, as_json)
        return
    made = archive.backup(folder, force=force, encrypt=encrypt, observer=Display())
    copied = f"{counted(made.copied_files, 'file')}, {byte_size(made.copied_bytes)}"
    message = f"Backed up to {made.folder}: copied {copied}, of {byte_size(made.bytes)} in all."
    if made.encrypted:
        message += " It is encrypted, so keep a copy of your key: `threadkeep key show`."
    print_outcome(made, as_json, message)


def _verify(archive: "Archive", folder: str | Path, scratch: str | None, as_json: bool) -> None:
    if scratch:
        outside_archive(archive.root, Path(scratch))
    receipt = archive.verify_backup(folder, scratch=scratch)
    size = f"{counted(receipt.files, 'file')}, {byte_size(receipt.bytes)}"
    message = f"The backup of {local_time(receipt.taken_at)} restores: {size}. Its receipt is signed."
    print_outcome(receipt, as_json, message)
    if receipt.damaged:
        blobs = counted(len(receipt.damaged), "blob")
        warn(f"It lacks part of {blobs}, which the archive had already lost.")
        sys.exit(1)


@command()
@click.argument("folder", metavar="DIR")
@json_option
def restore(folder: str, as_json: bool) -> None:
    """Make the archive from the backup in DIR, and build its index.

    It never writes over an archive: move the old one away, or give another --archive.
    """
    with closing(Display()) as display:
        restored = open_archive().restore(folder, observer=display)
    message = f"Restored the backup of {local_time(restored.taken_at)} to {restored.archive}."
    print_outcome(restored, as_json, message)
    for note in restored.notes + restored.damaged:
        warn(note)
    if restored.damaged:
        warn("All else is restored. Run `threadkeep doctor --repair` to look for those bytes and build the index.")
        sys.exit(1)
