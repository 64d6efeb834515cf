"""Care of the archive: backups, forgetting, and checks."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .base import Base

if TYPE_CHECKING:
    from ...archive.pipeline.run import Observer
    from ...schemas import admin

Folder = str | os.PathLike[str]


class Caring(Base):
    def backup(self, folder: Folder, *, force: bool = False, observer: "Observer | None" = None) -> "admin.BackupMade":
        """Copy the durable tiers, the settings and the blobs that `folder` lacks.

        `force` starts anew where an earlier backup has gone, and lets a poorer user.db follow a richer one.
        """
        from ...archive.backup import create

        return create.backup(self.root, Path(folder), observer.note if observer else None, force)

    @staticmethod
    def verify_backup(folder: Folder, *, scratch: Folder | None = None) -> "admin.Receipt":
        """Restore a backup into a temporary folder, check all of it, and sign a receipt. Raises if it is unsound."""
        from ...archive.backup import restore as restore_backup

        return restore_backup.verify(Path(folder), Path(scratch) if scratch else None)

    def restore(self, folder: Folder, *, observer: "Observer | None" = None) -> "admin.Restored":
        """Make this archive, which must not exist yet, from a backup. With `damaged` blobs, `repair` comes next."""
        from ...archive.admin.restore import restore

        return restore(self.root, Path(folder), observer)

    def forget(self, session: str, *, dry_run: bool = True, observer: "Observer | None" = None) -> "admin.Forgetting":
        """Say what removing a session and its subagents would do; with `dry_run=False`, do it. There is no undo."""
        from ...archive.admin import forget as forget_module

        return forget_module.forget(self.root, session, dry_run, observer)

    def gc(self, *, observer: "Observer | None" = None) -> "admin.Collected":
        """Mend damaged blobs, and remove the bytes that nothing refers to."""
        from ...archive.admin import gc

        return gc.collect(self.root, observer)

    def doctor(self) -> "admin.Checkup":
        """Check every tier and blob. Nothing is changed."""
        from ...archive.admin import doctor

        return doctor.examine(self.root)

    def repair(self, *paths: Folder, give_up: bool = False, observer: "Observer | None" = None) -> "admin.Healed":
        """Mend blobs from source files, backups and `paths`, and rebuild a damaged index.

        `give_up` puts blank lines in place of bytes that are found nowhere.
        """
        from ...archive.admin import doctor

        return doctor.repair(self.root, [Path(path).expanduser() for path in paths], give_up, observer)

    @staticmethod
    def compare_checkups(before: Folder, after: Folder) -> "list[admin.Difference]":
        """What differs between two files written by `doctor --json`."""
        from ...archive.admin import doctor

        return doctor.compare(Path(before), Path(after))
