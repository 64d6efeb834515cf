"""Backing up, and bringing a backup back."""

import sys
from contextlib import closing
from pathlib import Path

import click

from ...archive.config import load_settings
from ...archive.errors import UsageError
from ...archive.store.files import outside_archive
from .common import byte_size, command, counted, inert, json_option, local_time, open_archive, print_json, warn
from .progress import Display


@command()
@click.argument("words", nargs=-1, metavar="[verify] [DIR]")
@click.option(
    "--scratch",
    type=click.Path(exists=True, file_okay=False),
    help="Where `verify` restores to. By default, the system's temporary folder.",
)
@click.option(
    "--force", is_flag=True, help="Go on although the last backup has gone, or holds notes that are lost here."
)
@json_option
def backup(words: tuple[str, ...], scratch: str | None, force: bool, as_json: bool) -> None:
    """Copy the archive to DIR, or check that copy with `backup verify DIR`.

    Only blobs that DIR lacks are copied. `verify` restores the backup to a scratch folder, checks every tier and
    blob, and leaves a signed receipt. DIR is by default backup_folder in settings.toml.
    """
    archive, verify = open_archive(), words[:1] == ("verify",)
    folders = words[verify:] or [load_settings(archive.root).backup_folder]
    if len(folders) > 1 or not folders[0]:
        raise UsageError("Name one folder: `threadkeep backup DIR`, or `threadkeep backup verify DIR`.")
    if not verify:
        made = archive.backup(folders[0], force=force, observer=Display())
        copied = f"{counted(made.copied_files, 'file')}, {byte_size(made.copied_bytes)}"
        _say(made, as_json, f"Backed up to {made.folder}: copied {copied}, of {byte_size(made.bytes)} in all.")
        return
    if scratch:
        outside_archive(archive.root, Path(scratch))
    receipt = archive.verify_backup(folders[0], scratch=scratch)
    size = f"{counted(receipt.files, 'file')}, {byte_size(receipt.bytes)}"
    _say(receipt, as_json, f"The backup of {local_time(receipt.taken_at)} restores: {size}. Its receipt is signed.")
    if receipt.damaged:
        warn(f"It lacks part of {counted(len(receipt.damaged), 'blob')}, which the archive had already lost.")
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
    _say(restored, as_json, f"Restored the backup of {local_time(restored.taken_at)} to {restored.archive}.")
    for note in restored.notes + restored.damaged:
        warn(note)
    if restored.damaged:
        warn("All else is restored. Run `threadkeep doctor --repair` to look for those bytes and build the index.")
        sys.exit(1)


def _say(result: object, as_json: bool, words: str) -> None:
    if as_json:
        print_json(result)
    else:
        click.echo(inert(words))
