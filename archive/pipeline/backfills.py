"""The exports of a backfill, and what each one brought."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...schemas.operations import BackfilledFile
from ..acquire.walker import printable
from ..errors import NotFoundError
from .run import Pass


def exports_in(paths: Sequence[Path]) -> list[Path]:
    """Each named file, and the ZIPs in each named folder, at any depth."""
    found: list[Path] = []
    for named in paths:
        path = named.expanduser().absolute()
        if path.is_dir():
            found += sorted(filter(_is_export, path.rglob("*.[zZ][iI][pP]")))
        else:
            found.append(path)
    if not found:
        places = ", ".join(printable(str(path)) for path in paths)
        raise NotFoundError(f"There is no ZIP in {places}. `threadkeep ingest PATH` reads exports that are unpacked.")
    return list(dict.fromkeys(found))


def _is_export(path: Path) -> bool:
    # macOS leaves such a twin on other systems' disks.
    return path.is_file() and not path.name.startswith("._")


def short_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, with as many of its folders as it takes to tell it from the others."""
    endings = [[Path(*path.parts[-depth:]) for depth in range(1, len(path.parts) + 1)] for path in paths]
    uses = Counter(ending for of_path in endings for ending in of_path)
    unique = [next((ending for ending in of_path if uses[ending] == 1), of_path[-1]) for of_path in endings]
    return [printable(str(ending)) for ending in unique]


class Ledger:
    """Counts each export's sessions.

    The first pass also finishes an interrupted export, which is credited later.
    """

    def __init__(self) -> None:
        self._new: set[int] = set()
        self._updated: set[int] = set()

    def row(self, finished: Pass) -> BackfilledFile:
        met = finished.plan.sessions_met()
        summary = finished.summary()
        self._new |= finished.outcome.new
        self._updated |= finished.outcome.updated
        new = met & self._new
        updated = (met & self._updated) - new
        self._new -= met
        self._updated -= met
        (path,) = summary.looked_in
        errors = []
        for failure in summary.failed:
            member = failure.path.removeprefix(path).lstrip("/")
            errors.append(f"{member}: {failure.error}" if member else failure.error)
        return BackfilledFile(
            path=path,
            new=len(new),
            updated=len(updated),
            unchanged=len(met - new - updated),
            problems=summary.problems,
            errors=errors,
            seconds=summary.seconds,
        )
