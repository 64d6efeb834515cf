"""Telling an archive, a backup and a shared folder by their files' names. It imports nothing heavy."""

from contextlib import suppress
from pathlib import Path

PART_PREFIX = "threadkeep-part-"
_RANDOM = "[0-9a-f]" * 16
# Exact patterns, since tools that copy folders leave their own temporary and conflict files beside ours.
CATALOGS = f"catalog-{'[0-9]' * 10}-{_RANDOM}.age"
PACKS = f"pack-{_RANDOM}.age"


def is_archive(folder: Path) -> bool:
    return (folder / "source.db").is_file() and (folder / "user.db").is_file()


def is_backup(folder: Path) -> bool:
    return (folder / "threadkeep-inventory.json").is_file()


def parts_in(folder: Path) -> list[Path]:
    """List the machines' parts of a shared folder."""
    return sorted(path for path in folder.glob(PART_PREFIX + _RANDOM) if path.is_dir())


def catalog_files(part: Path) -> list[Path]:
    """List a part's catalogs, the latest first."""
    return sorted(part.glob(CATALOGS), reverse=True)


def is_for_merge(root: Path, path: Path) -> bool:
    """Whether the path is a folder that `merge` reads, and not the archive at `root` itself."""
    folder = path.expanduser()
    with suppress(OSError):
        if folder.is_dir() and folder.resolve() != root:
            return is_archive(folder) or is_backup(folder) or bool(parts_in(folder))
    return False
