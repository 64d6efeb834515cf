"""What acquire would take each file for, found without storing anything."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...schemas.settings import Settings
from ...schemas.sources import Explanation, RecordShare, SourceFolderInfo, SourceInfo
from .. import sources
from ..config import load_settings
from ..errors import UnreadableError
from ..parse import unknown
from ..parse.heads import identify
from ..sources.advice import advice_on
from ..sources.contract import Head, Source
from ..store import accounts, generations, wal
from . import containers, databases, downloads, unknown_files, walker
from .containers import Member
from .exclusions import Exclusions

_KEYS_SHOWN = 8


def explain(root: Path, paths: Sequence[Path]) -> Iterator[Explanation]:
    """Say what each file is taken for.

    With no `paths`, the usual and configured folders are looked at.
    """
    settings = load_settings(root)
    for place in walker.places(paths, settings, ""):
        found = list(_in_place(root, place, settings))
        if place.named and not found:
            found = [Explanation(path=str(place.path), reason="It holds no files, or `exclude` leaves them out.")]
        yield from found


def survey(root: Path, sessions: Mapping[str, int]) -> list[SourceInfo]:
    """List each tool with what its folders hold now, and then the configured folders."""
    settings = load_settings(root)
    tools: dict[str, SourceInfo] = {}

    def tool(origin: str) -> SourceInfo:
        return tools.setdefault(origin, SourceInfo(origin=origin, formats=[], folders=[]))

    unclaimed = {place.path: place for place in walker.places((), settings, "")}
    for source in sources.registry().values():
        tool(source.origin).formats.append(source.name)
        for folder in walker.usual_folders(source.folders):
            if folder in unclaimed:
                tool(source.origin).folders.append(_folder(root, unclaimed.pop(folder), settings))
    for origin, count in sessions.items():
        tool(origin).sessions = count
    for share in _shares(root):
        tool(share.origin).versions.append(RecordShare(**share._asdict()))
    listed = [tools[origin] for origin in sorted(tools)]
    if unclaimed:
        own = [_folder(root, place, settings) for place in unclaimed.values()]
        listed.append(SourceInfo(origin=None, formats=[], folders=own))
    return listed


def _shares(root: Path) -> list[accounts.Share]:
    generation = wal.usable_index(root) if (root / "source.db").exists() else None
    if generation is None:
        return []
    with generations.reading(generation) as index:
        return accounts.shares(index)


def _folder(root: Path, place: walker.Place, settings: Settings) -> SourceFolderInfo:
    sizes = [found.bytes for found in _in_place(root, place, settings) if found.kept]
    return SourceFolderInfo(path=str(place.path), exists=place.path.exists(), files=len(sizes), bytes=sum(sizes))


def _in_place(root: Path, place: walker.Place, settings: Settings) -> Iterator[Explanation]:
    failures: list[tuple[str, str]] = []
    judge = _Judge(settings)
    files = dict(walker.Walker(root, judge.exclusions, failures).files(place))
    if place.exports_only:
        exports = downloads.exports_among(place.path, files, settings.max_record_bytes, verdicts={})
        files = {path: status for path, status in files.items() if path in exports}
    for path, status in files.items():
        try:
            yield from judge.file_on_disk(path, status.st_size)
        except UnreadableError as error:
            failures.append((walker.printable(path), str(error)))
    for path, reason in failures:
        yield Explanation(path=path, reason=f"It cannot be read: {reason}")


class _Verdict(NamedTuple):
    reason: str
    source: Source | None = None
    kept_unread: bool = False  # It is kept, although no parser knows it.


class _Judge:
    def __init__(self, settings: Settings) -> None:
        self.exclusions = Exclusions(settings.exclude)
        self._disk = containers.Disk(self.exclusions.covers)
        self._unknown_files = unknown_files.UnknownFiles()
        self._cap = settings.max_record_bytes

    def file_on_disk(self, path: str, size: int) -> Iterator[Explanation]:
        """Explain the file, or each of its members if it is a ZIP."""
        file = self._disk.member(path, size)
        if not containers.magic(file.open).startswith(containers.ZIP_MAGIC):
            yield self._explain(path, file)
            return
        with file.open() as bundle:
            is_excluded = partial(self.exclusions.covers_member, path)
            for member in containers.members(bundle, containers.Allowance(file.size), is_excluded):
                yield self._explain(f"{path}/{member.name}", member)

    def _explain(self, path: str, file: Member) -> Explanation:
        try:
            if databases.holds_rows(path, containers.magic(file.open)):
                verdict = self._rows(path, file)
            else:
                verdict = self._content(walker.printable(path), file)
        except UnreadableError as error:
            verdict = _Verdict(f"It cannot be read: {error}")
        source = verdict.source
        return Explanation(
            path=walker.printable(path),
            bytes=file.size,
            format=source.name if source else None,
            origin=source.origin if source else None,
            reason=verdict.reason,
            kept=source is not None or verdict.kept_unread,
        )

    def _rows(self, path: str, file: Member) -> _Verdict:
        with databases.dump(path, file) as rows:
            if rows is None:
                return _Verdict("Its rows are not those of a tool that Threadkeep knows.")
            if unknown.is_stand_in(rows.source.name):
                return _Verdict("No parser knows its tables. Rows that name a session are kept.", kept_unread=True)
            if rows.warning:
                return _Verdict(rows.warning, kept_unread=True)
            if not containers.magic(rows.file.open):
                return _Verdict(f"It has the tables of {rows.source.origin}, but no chat is in them.")
            return _Verdict("Its transcript rows are read.", rows.source)

    def _content(self, path: str, file: Member) -> _Verdict:
        source, head = identify(path, containers.plain_blocks(file.open, file.size), self._cap)
        if source is None or unknown.is_stand_in(source.name):
            if head.data.strip() and self._unknown_files.should_keep(path):
                return _Verdict(unknown_files.KEPT, kept_unread=True)
            return _Verdict(advice_on(head) or _why_not(head))
        if source.beside and not file.neighbours.has_near(source.beside):
            return _Verdict(f"It is named like a file of a {source.origin} export, but none is near.")
        if not source.detect(head):
            return _Verdict("Its content is not recognised, but the tool writes transcripts here.", source)
        if source.side_file:
            return _Verdict("A file that goes with a transcript.", source)
        return _Verdict("Known by its content.", source)


def _why_not(head: Head) -> str:
    if not head.data.strip(b"[] \t\r\n"):
        return "It is empty."
    if not head.records:
        return "It has no JSON record, and is no other format that Threadkeep knows."
    keys = [*head.records[0]]
    listed = ", ".join(key[:30] for key in keys[:_KEYS_SHOWN])
    if len(keys) > _KEYS_SHOWN:
        listed += ", …"
    return f"JSON, but no format that Threadkeep knows has the keys {{{listed}}}."
