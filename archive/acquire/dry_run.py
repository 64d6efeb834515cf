"""What acquire would take each file for, found without storing anything."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ...schemas.settings import Settings
from ...schemas.sources import Explanation, SourceFolderInfo, SourceInfo
from .. import sources
from ..config import load_settings
from ..errors import UnreadableError
from ..parse.heads import identify
from ..sources.contract import Head, Source
from . import containers, databases, scanner
from .containers import Member
from .exclusions import Exclusions

_KEYS_SHOWN = 8


def explain(root: Path, paths: Sequence[Path]) -> Iterator[Explanation]:
    """With no `paths`, the usual and configured folders."""
    settings = load_settings(root)
    for place in scanner.places(paths, settings, ""):
        found = list(_in_place(root, place, settings))
        if place.named and not found:
            found = [Explanation(path=str(place.path), reason="It holds no files, or `exclude` leaves them out.")]
        yield from found


def survey(root: Path, sessions: Mapping[str, int]) -> list[SourceInfo]:
    """Each tool with what its folders hold now, and then the configured folders."""
    settings, tools = load_settings(root), dict[str | None, SourceInfo]()
    unclaimed = {place.path: place for place in scanner.places((), settings, "")}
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


def _folder(root: Path, place: scanner.Place, settings: Settings) -> SourceFolderInfo:
    sizes = [found.bytes for found in _in_place(root, place, settings) if found.format]
    return SourceFolderInfo(path=str(place.path), exists=place.path.exists(), files=len(sizes), bytes=sum(sizes))


def _in_place(root: Path, place: scanner.Place, settings: Settings) -> Iterator[Explanation]:
    failures: list[tuple[str, str]] = []
    exclusions = Exclusions(settings.exclude)
    disk = containers.Disk(exclusions.covers)
    for path, status in scanner.Walker(root, exclusions, failures).files(place):
        try:
            yield from _in_file(path, disk.member(path, status.st_size), exclusions, settings.max_record_bytes)
        except UnreadableError as error:
            failures.append((scanner.printable(path), str(error)))
    yield from (Explanation(path=path, reason=f"It cannot be read: {error}") for path, error in failures)


def _in_file(path: str, file: Member, exclusions: Exclusions, cap: int) -> Iterator[Explanation]:
    if not containers.magic(file.open).startswith(containers.ZIP_MAGIC):
        yield _judge(path, file, cap)
        return
    with file.open() as bundle:
        is_excluded = partial(exclusions.covers_member, path)
        for member in containers.members(bundle, containers.Allowance(file.size), is_excluded):
            yield _judge(f"{path}/{member.name}", member, cap)


def _judge_rows(path: str, file: Member) -> Explanation:
    with databases.as_text(path, file) as rows:
        if rows is None:
            return _verdict(path, file, None, "Its rows are not those of a tool that Threadkeep knows.")
        return _verdict(path, file, rows[0], "Its transcript rows are read.")


def _verdict(path: str, file: Member, source: Source | None, reason: str) -> Explanation:
    name, origin = (source.name, source.origin) if source else (None, None)
    return Explanation(path=scanner.printable(path), bytes=file.size, format=name, origin=origin, reason=reason)


def _judge(path: str, file: Member, cap: int) -> Explanation:
    try:
        if databases.holds_rows(path, containers.magic(file.open)):
            return _judge_rows(path, file)
        source, head = identify(scanner.printable(path), containers.plain_blocks(file.open, file.size), cap)
    except UnreadableError as error:
        return _verdict(path, file, None, f"It cannot be read: {error}")
    if source is None:
        return _verdict(path, file, None, sources.advice(head) or _why_not(head))
    if source.beside and not file.neighbours.has_near(source.beside):
        return _verdict(path, file, None, f"It is named like a file of a {source.origin} export, but none is near.")
    if not source.detect(head):
        return _verdict(path, file, source, "Its content is not recognised, but the tool writes transcripts here.")
    return _verdict(
        path, file, source, "A file that goes with a transcript." if source.side_file else "Known by its content."
    )


def _why_not(head: Head) -> str:
    if not head.data.strip(b"[] \t\r\n"):
        return "It is empty."
    if not head.records:
        return "It has no JSON record, and is no other format that Threadkeep knows."
    keys = [*head.records[0]]
    listed = ", ".join(key[:30] for key in keys[:_KEYS_SHOWN]) + (", …" if len(keys) > _KEYS_SHOWN else "")
    return f"JSON, but no format that Threadkeep knows has the keys {{{listed}}}."
