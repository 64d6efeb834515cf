"""Telling the chat exports in the downloads folder from all else that lands there."""

import logging
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from .. import sources
from ..errors import UnreadableError
from ..parse.heads import identify
from ..sources.contract import Source
from ..store import memo
from . import containers
from .containers import Member
from .walker import printable

logger = logging.getLogger(__name__)
# They have no usual folder either, but they are written into projects, and not exported.
_KEPT_IN_PROJECTS = {"aider", "beads"}
_TELLING_SUFFIXES = (".json", ".jsonl", ".html")
# A ZIP of a repository may hold someone else's export, as a sample.
_SIGN_OF_REPOSITORY = re.compile(r"(?:[^/]+/)?(?:\.gitignore|pyproject\.toml|package\.json|Cargo\.toml|go\.mod)")


@cache
def _export_origins() -> set[str]:
    """Name the services that keep no files on this machine, so that their history comes only as exports."""
    known = sources.registry().values()
    with_folders = {source.origin for source in known if source.folders}
    return {source.origin for source in known} - with_folders - _KEPT_IN_PROJECTS


def is_part_of_export(source: Source | None) -> bool:
    return source is not None and source.origin in _export_origins()


def exports_among(folder: Path, paths: Iterable[str], cap: int, verdicts: dict[str, bool]) -> set[str]:
    """Pick the files that are an export, or lie in an unpacked one.

    `verdicts` says by its stamp whether a download is one, so that none is opened twice. It is brought up to date.
    """
    downloads: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        name, _, _ = os.path.relpath(path, folder).partition(os.sep)
        downloads[name].append(path)
    known = dict(verdicts)
    verdicts.clear()
    picked: set[str] = set()
    for files in downloads.values():
        stamp = memo.stamp_of(files)
        verdicts[stamp] = known[stamp] if stamp in known else any(_holds_chats(path, cap) for path in files)
        if verdicts[stamp]:
            picked.update(files)
    return picked


def _holds_chats(path: str, cap: int) -> bool:
    """A file that cannot be read, such as half a ZIP, is no export until it changes."""
    try:
        file = containers.Disk(lambda _: False).member(path, os.path.getsize(path))
        if containers.magic(file.open).startswith(containers.ZIP_MAGIC):
            return _zip_holds_chats(printable(path), file, cap)
        return _is_chat_file(printable(path), file, cap)
    except (UnreadableError, OSError):
        logger.debug("A download cannot be read, so it is passed over until it changes")
        return False


def _zip_holds_chats(path: str, file: Member, cap: int) -> bool:
    with file.open() as bundle:
        with containers.reading_source():
            names = zipfile.ZipFile(bundle).namelist()
        if any(map(_SIGN_OF_REPOSITORY.fullmatch, names)):
            return False
        members = containers.members(bundle, containers.Allowance(file.size), _cannot_tell)
        return any(_is_chat_file(f"{path}/{member.name}", member, cap) for member in members)


def _cannot_tell(name: str) -> bool:
    return not name.lower().endswith((*_TELLING_SUFFIXES, ".zip"))


def _is_chat_file(path: str, file: Member, cap: int) -> bool:
    if not path.lower().endswith(_TELLING_SUFFIXES):
        return False
    source, _ = identify(path, containers.plain_blocks(file.open, file.size), cap)
    return source is not None and is_part_of_export(source) and not source.side_file
