"""The exports of a backfill, and what each one brought."""

from collections.abc import Sequence
from pathlib import Path

from ...schemas.operations import BackfilledFile
from ..acquire.scanner import printable
from ..errors import NotFoundError
from .run import Pass


def exports_in(paths: Sequence[Path]) -> list[Path]:
    """Each named file, and the ZIPs in each named folder, at any depth."""
    found: list[Path] = []
    for path in (path.expanduser().absolute() for path in paths):
        found += sorted(filter(_is_export, path.rglob("*.[zZ][iI][pP]"))) if path.is_dir() else [path]
    if not found:
        places = ", ".join(printable(str(path)) for path in paths)
        raise NotFoundError(f"There is no ZIP in {places}. `threadkeep ingest PATH` reads exports that are unpacked.")
    return list(dict.fromkeys(found))


def _is_export(path: Path) -> bool:
    """macOS leaves a `._` twin of each file on other systems' disks."""
    return path.is_file() and not path.name.startswith("._")


class Ledger:
    """The first pass also finishes an interrupted export's work. Those sessions count for that export."""

    def __init__(self) -> None:
        self._new: set[int] = set()
        self._updated: set[int] = set()

    def row(self, finished: Pass) -> BackfilledFile:
        met, summary = finished.sessions_met(), finished.summary()
        self._new |= finished.work.new
        self._updated |= finished.work.updated
        new, updated = met & self._new, met & self._updated - self._new
        self._new -= met
        self._updated -= met
        (path,) = summary.looked_in
        errors = [f"{f.path.removeprefix(path).lstrip('/')}: {f.error}".removeprefix(": ") for f in summary.failed]
        return BackfilledFile(
            path=path,
            new=len(new),
            updated=len(updated),
            unchanged=len(met - new - updated),
            problems=summary.problems,
            errors=errors,
            seconds=summary.seconds,
        )
