"""Choosing the stored files that bring a session back."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..acquire.walker import DATABASE_SUFFIXES
from ..errors import NotFoundError
from ..parse.content import up_to
from ..store import blobs, catalog
from ..store.catalog import Version
from ..store.generations import Connection
from ..store.statements import statements
from ..transcripts import tool_files
from ..transcripts.tool_files import StoredFile, Subject
from ..transcripts.tool_layouts import Layout

SQL = statements(__file__)
# Of these, the archive holds the content or the rows, and not the file.
_NOT_KEPT_AS_IS = (".gz", ".zst", ".zstd", *DATABASE_SUFFIXES)
_DUMPED_ROW = re.compile(rb'\{"source":"[^"]*","table":')
_TAIL_BYTES = 4096
_BLANK_END = re.compile(rb"(?:(?:^|\n) +\s*| {16}[^\n]*)\Z")


class PlannedFile(NamedTuple):
    inside: str  # Its path from the project's folder, or from the tool's.
    version: Version
    is_essential: bool  # The tool cannot resume the session without it.


class Plan(NamedTuple):
    files: list[PlannedFile]  # The transcript comes first.
    recorded_base: PurePosixPath
    notes: list[str]


class Store:
    """The archive's raw bytes."""

    def __init__(self, root: Path, source: sqlite3.Connection) -> None:
        self._root = root
        self._source = source

    def read(self, version: Version, start: int = 0) -> Iterator[bytes]:
        return blobs.read_version(self._root, self._source, version.id, start, version.size)

    def first_line(self, version: Version) -> bytes:
        parts = []
        for block in self.read(version):
            line, newline, _ = block.partition(b"\n")
            parts.append(line)
            if newline:
                break
        return b"".join(parts)

    def paths_with(self, part: str) -> list[tuple[int, str]]:
        return list(self._source.execute(SQL["paths"], {"part": part}))

    def fullest(self, files: Iterable[StoredFile]) -> Version:
        """Choose the version that was stored last, or a longer one that starts with it."""
        versions = [catalog.version(self._source, file.version) for file in files]
        latest = max(versions, key=lambda version: (version.acquired_at, version.id))
        longer = [version for version in versions if version.size > latest.size]
        longer.sort(key=lambda version: version.size, reverse=True)
        return next((version for version in longer if self.is_start_of(latest, self.read(version))), latest)

    def is_start_of(self, version: Version, blocks: Iterable[bytes]) -> bool:
        return _digest(self.read(version)) == _digest(up_to(iter(blocks), version.size))

    def has_blanks(self, version: Version) -> bool:
        """Whether `forget`, or a repair that gave up, has put blanks in place of some of it.

        It reads all of the version, so a damaged blob shows here, before anything is written.
        """
        if self._source.execute(SQL["has_blanked_piece"], {"version": version.id}).fetchone():
            return True
        if any(len(piece) > 2 and piece.isspace() for piece in self.read(version)):
            return True
        if not self._source.execute(SQL["has_forgotten"]).fetchone():
            return False
        # Blanks that run to the end of a file carry no mark.
        tail = b"".join(self.read(version, max(version.size - _TAIL_BYTES, 0)))
        return ".json" in version.path and _BLANK_END.search(tail) is not None

    def is_dump(self, version: Version) -> bool:
        """Whether it holds rows that were made of the tool's files, in place of the files."""
        return _DUMPED_ROW.match(next(self.read(version), b"")) is not None


def _digest(blocks: Iterable[bytes]) -> bytes:
    digest = sha256()
    for block in blocks:
        digest.update(block)
    return digest.digest()


def plan(db: Connection, store: Store, layout: Layout, session: Subject) -> Plan:
    """List the files to put back. Raises NotFoundError, with the reason, if the session cannot come back whole."""
    own = tool_files.own_files(db, layout, session)
    if not own:
        raise NotFoundError("The archive holds no transcript of it in the form that its tool reads.")
    transcripts = _chosen(store, own, is_essential=True)
    bases = {file.base for file in own}
    others = _companions(store, layout, session, bases)
    for child in tool_files.subagents(db, session.id):
        found = tool_files.own_files(db, layout, child, is_subagent=True)
        others += [file for file in found if layout.filed_under or file.base in bases]
    files = [*transcripts, *_ancestors(store, layout, transcripts), *_chosen(store, others, is_essential=False)]

    needed = {name.format(id=session.native_id) for name in layout.needs}
    kept: dict[str, PlannedFile] = {}
    left_out = set()
    for file in files:
        if file.inside in needed:
            file = file._replace(is_essential=True)
        fault = _fault_of(db, store, file)
        if fault and file.is_essential:
            raise NotFoundError(f"Its file {file.inside!r} {fault}.")
        if fault:
            left_out.add(f"{file.inside!r} is left out: it {fault}.")
        else:
            kept.setdefault(file.inside, file)
    lacking = needed - kept.keys()
    if lacking:
        raise NotFoundError(f"Its tool needs {min(lacking)!r}, which the archive does not hold.")
    recorded_base = next(file.base for file in own if file.version == transcripts[0].version.id)
    return Plan(list(kept.values()), recorded_base, sorted(left_out))


def _chosen(store: Store, files: list[StoredFile], *, is_essential: bool) -> list[PlannedFile]:
    """Choose one version for each path."""
    by_path: dict[str, list[StoredFile]] = defaultdict(list)
    for file in files:
        by_path[file.inside].append(file)
    return [PlannedFile(inside, store.fullest(by_path[inside]), is_essential) for inside in sorted(by_path)]


def _companions(store: Store, layout: Layout, session: Subject, bases: set[PurePosixPath]) -> list[StoredFile]:
    starts = tuple(start.format(id=session.native_id) for start in layout.companions)
    found = []
    for version, path in store.paths_with(session.native_id) if starts else ():
        recorded = path.replace("\\", "/")
        for base in bases:
            inside = recorded.removeprefix(f"{base}/")
            if inside != recorded and inside.startswith(starts) and _is_kept_as_is(inside):
                found.append(StoredFile(version, base, inside))
    return found


def _is_kept_as_is(path: str) -> bool:
    return not path.endswith(_NOT_KEPT_AS_IS) and ".zip/" not in path.lower()


def _ancestors(store: Store, layout: Layout, transcripts: list[PlannedFile]) -> list[PlannedFile]:
    """Follow each file to the one whose history it continues without a copy of it."""
    if layout.ancestor is None:
        return []
    files = list(transcripts)
    for file in files:  # The list grows as it is read.
        pattern = layout.ancestor(store.first_line(file.version))
        if pattern is None:
            continue
        matches = (tool_files.matching(layout, pattern, version, path) for version, path in store.paths_with(".jsonl"))
        found = _chosen(store, list(filter(None, matches)), is_essential=True)
        if not found:
            raise NotFoundError("It continues the history of another session, whose file the archive does not hold.")
        known = {planned.inside for planned in files}
        files += [ancestor for ancestor in found if ancestor.inside not in known]
    return files[len(transcripts) :]


def _fault_of(db: Connection, store: Store, file: PlannedFile) -> str | None:
    if not tool_files.is_plain_path(file.inside):
        return "has a name that is not safe to write"
    if store.is_dump(file.version) or tool_files.is_excerpt(db, file.version.id):
        return "is archived only in part"
    if store.has_blanks(file.version):
        return "has blanks where something was forgotten or lost"
    return None
