"""What acquire would take each file for, found without storing anything."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from threadkeep.archive import sources
from threadkeep.archive.acquire import containers, copying, databases, discover
from threadkeep.archive.acquire.containers import Member
from threadkeep.archive.errors import UnreadableError
from threadkeep.archive.home import load_settings
from threadkeep.archive.parse.heads import identify
from threadkeep.archive.sources.contract import Head, Source
from threadkeep.schemas.settings import Settings
from threadkeep.schemas.sources import Explanation, SourceFolderInfo, SourceInfo

_KEYS_SHOWN = 8


def explain(root: Path, paths: Sequence[Path]) -> Iterator[Explanation]:
    """With no `paths`, the usual and configured folders."""
    settings = load_settings(root)
    for place in discover.places(paths, settings, ""):
        found = list(_in_place(root, place, settings))
        if place.named and not found:
            found = [Explanation(path=str(place.path), reason="It holds no files, or `exclude` leaves them out.")]
        yield from found


def survey(root: Path, sessions: Mapping[str, int]) -> list[SourceInfo]:
    """Each tool with what its folders hold now, and then the configured folders."""
    settings, tools = load_settings(root), dict[str | None, SourceInfo]()
    unclaimed = {place.path: place for place in discover.places((), settings, "")}
    for source in sources.registry().values():
        tool = tools.setdefault(source.origin, SourceInfo(origin=source.origin, formats=[], folders=[]))
        tool.formats.append(source.name)
        for folder in source.folders(Path.home(), os.environ) if source.folders else ():
            if place := unclaimed.pop(Path(os.path.abspath(folder.expanduser())), None):
                tool.folders.append(_folder(root, place, settings))
    for origin, count in sessions.items():
        tools.setdefault(origin, SourceInfo(origin=origin, formats=[], folders=[])).sessions = count
    own = [_folder(root, place, settings) for place in unclaimed.values()]
    return [
        *sorted(tools.values(), key=lambda tool: tool.origin or ""),
        *([SourceInfo(origin=None, formats=[], folders=own)] if own else []),
    ]


def _folder(root: Path, place: discover.Place, settings: Settings) -> SourceFolderInfo:
    sizes = [found.bytes for found in _in_place(root, place, settings) if found.format]
    return SourceFolderInfo(path=str(place.path), exists=place.path.exists(), files=len(sizes), bytes=sum(sizes))


def _in_place(root: Path, place: discover.Place, settings: Settings) -> Iterator[Explanation]:
    failures, folders = list[tuple[str, str]](), containers.Folders()
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "staging").mkdir()
        walker = discover.Walker(root if root.exists() else Path(scratch), settings.exclude, failures)
        for path, status in walker.files(place):
            file = Member("", "", status.st_size, copying.opener(path), partial(folders.near, path))
            try:
                yield from _in_file(Path(scratch), path, file, settings.max_record_bytes)
            except UnreadableError as error:
                failures.append((discover.printable(path), str(error)))
    yield from (Explanation(path=path, reason=f"It cannot be read: {error}") for path, error in failures)


def _in_file(scratch: Path, path: str, file: Member, cap: int) -> Iterator[Explanation]:
    magic, shown = containers.magic(file.open), discover.printable(path)
    if magic.startswith(containers.ZIP_MAGIC):
        with file.open() as bundle:
            for member in containers.members(scratch, bundle, containers.Allowance(file.size)):
                yield _judge(f"{shown}/{discover.printable(member.name)}", member, cap)
    elif databases.holds_rows(path, magic):
        source = databases.source_of(path)
        reason = (
            "Its transcript rows are read." if source else "Its rows are not those of a tool that Threadkeep knows."
        )
        yield _verdict(shown, file, source, reason)
    else:
        yield _judge(shown, file, cap)


def _verdict(path: str, file: Member, source: Source | None, reason: str) -> Explanation:
    name, origin = (source.name, source.origin) if source else (None, None)
    return Explanation(path=path, bytes=file.size, format=name, origin=origin, reason=reason)


def _judge(path: str, file: Member, cap: int) -> Explanation:
    try:
        source, head = identify(path, containers.plain_blocks(file.open, file.size), cap)
    except UnreadableError as error:
        return _verdict(path, file, None, f"It cannot be read: {error}")
    if source is None:
        return _verdict(path, file, None, sources.advice(head) or _why_not(head))
    if source.beside and not file.has_neighbour(source.beside):
        return _verdict(path, file, None, f"It is named like a file of a {source.origin} export, but none is near.")
    if not source.detect(head):
        return _verdict(path, file, source, "Its content is not recognised, but the tool writes transcripts here.")
    return _verdict(
        path, file, source, "A file that goes with a transcript." if source.side_file else "Known by its content."
    )


def _why_not(head: Head) -> str:
    if not head.data.strip(b"[] \t\r\n"):
        return "It is empty."
    if head.data.startswith(databases.MAGIC):
        return "A database is not read inside a ZIP. Unpack it first."
    if not head.records:
        return "It has no JSON record, and is no other format that Threadkeep knows."
    keys = [*head.records[0]]
    listed = ", ".join(key[:30] for key in keys[:_KEYS_SHOWN]) + (", …" if len(keys) > _KEYS_SHOWN else "")
    return f"JSON, but no format that Threadkeep knows has the keys {{{listed}}}."
